"""Compresses DICOM slices in each transfer syntax that Harmon decodes."""

import imagecodecs
import numpy as np
from pydicom import uid
from pydicom.encaps import encapsulate

LOSSLESS_SYNTAXES = [
    uid.JPEGLossless,
    uid.JPEGLosslessSV1,
    uid.JPEGLSLossless,
    uid.JPEG2000Lossless,
    uid.RLELossless,
]
# By syntax: the bits stored, and the maximum error at the encoder settings of `compress_slice`.
LOSSY_SYNTAXES = {uid.JPEGBaseline8Bit: (8, 2), uid.JPEGExtended12Bit: (12, 2), uid.JPEGLSNearLossless: (16, 2)}


def compress_slice(dataset, pixels, syntax, bits_stored):
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    dataset.set_pixel_data(pixels, "MONOCHROME2", bits_stored, generate_instance_uid=False)
    if syntax in (uid.JPEG2000Lossless, uid.RLELossless):
        dataset.compress(syntax, generate_instance_uid=False)
        return
    # JPEG has no sign, so a codestream holds the low bits of the two's complement.
    unsigned = pixels.view(f"u{pixels.itemsize}") & (2**bits_stored - 1)
    if syntax in uid.JPEGLSTransferSyntaxes:
        # This encoder always writes the precision of the array's type, so the sign is extended to that.
        level = 2 if syntax == uid.JPEGLSNearLossless else 0
        frame = imagecodecs.jpegls_encode(pixels.view(unsigned.dtype), level=level)
    elif syntax in LOSSY_SYNTAXES:
        frame = imagecodecs.jpeg8_encode(unsigned, level=100, bitspersample=bits_stored)
    else:
        predictor = 1 if syntax == uid.JPEGLosslessSV1 else 6
        frame = imagecodecs.jpeg8_encode(unsigned, lossless=True, predictor=predictor, bitspersample=bits_stored)
    dataset.PixelData = encapsulate([bytes(frame)])
    dataset["PixelData"].VR, dataset["PixelData"].is_undefined_length = "OB", True
    dataset.file_meta.TransferSyntaxUID = syntax


def simulate_voxels(shape, bits_stored, *, signed=False):
    """Random values over the whole stored range."""
    low = -(2 ** (bits_stored - 1)) if signed else 0
    dtype = f"{'i' if signed else 'u'}{1 if bits_stored <= 8 else 2}"
    return np.random.default_rng(0).integers(low, low + 2**bits_stored, shape).astype(dtype)
