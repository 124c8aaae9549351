"""MFMA and WMMA instructions as rows."""
