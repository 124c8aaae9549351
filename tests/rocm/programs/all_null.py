"""Calls every function through ctypes with all arguments zero, and prints how many there were."""

import ctypes

from lanewise.rocm import hip, hiprtc

zeros = [ctypes.c_size_t(0)] * 24
calls = 0
for api in hip, hiprtc:
    library = ctypes.CDLL(api.LIBRARY.soname)
    for signature, _, _ in api.LIBRARY.symbols():
        if not signature.name.startswith("__"):
            library[signature.name](*zeros)
            calls += 1
print(calls)
