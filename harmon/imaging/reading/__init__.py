"""Readers of scans and masks. Ambiguous or inconsistent input raises `InputError`, and is never repaired."""
