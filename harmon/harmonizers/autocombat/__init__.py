"""A harmonizer that infers batches from acquisition descriptors."""

from harmon.harmonizers.autocombat._autocombat import AutoComBat

__all__ = ["AutoComBat"]
