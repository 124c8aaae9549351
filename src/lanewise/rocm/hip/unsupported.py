"""Features whose functions exist, and return hipErrorNotSupported."""

from lanewise.rocm.hip.api import c_api


def _declare(feature: str, since: str | None, *functions: str) -> None:
    c_api.unsupported(feature, {f"hipError_t {function}": since for function in functions})


_TEXTURES = "textures, surfaces and HIP arrays"
_INTEROP = "graphics interop and external memory"
_NODES = "graphs built node by node"
_NODE = "hipGraphNode_t* node, hipGraph_t graph, const hipGraphNode_t* after, size_t count"

_declare(
    _TEXTURES,
    None,
    """hipMallocArray(hipArray_t* array, const hipChannelFormatDesc* format, size_t width,
    size_t height = 0, unsigned flags = 0)""",
    """hipMalloc3DArray(hipArray_t* array, const hipChannelFormatDesc* format, hipExtent extent,
    unsigned flags)""",
    "hipFreeArray(hipArray_t array)",
    """hipMemcpy2DToArray(hipArray_t dst, size_t x, size_t y, const void* src, size_t pitch,
    size_t width, size_t height, hipMemcpyKind kind)""",
    """hipMemcpy2DFromArray(void* dst, size_t pitch, hipArray_t src, size_t x, size_t y, size_t width,
    size_t height, hipMemcpyKind kind)""",
    """hipCreateTextureObject(hipTextureObject_t* texture, const hipResourceDesc* resource,
    const hipTextureDesc* description, const hipResourceViewDesc* view)""",
    "hipDestroyTextureObject(hipTextureObject_t texture)",
    "hipCreateSurfaceObject(hipSurfaceObject_t* surface, const hipResourceDesc* resource)",
    "hipDestroySurfaceObject(hipSurfaceObject_t surface)",
    "hipModuleGetTexRef(void** reference, hipModule_t module, const char* name)",
)
_declare(
    "IPC",
    None,
    "hipIpcGetMemHandle(hipIpcMemHandle_t* handle, void* pointer)",
    "hipIpcOpenMemHandle(void** pointer, hipIpcMemHandle_t handle, unsigned flags)",
    "hipIpcCloseMemHandle(void* pointer)",
    "hipIpcGetEventHandle(hipIpcEventHandle_t* handle, hipEvent_t event)",
    "hipIpcOpenEventHandle(hipEvent_t* event, hipIpcEventHandle_t handle)",
)
_declare(
    _INTEROP,
    "4.3",
    "hipGraphicsGLRegisterBuffer(hipGraphicsResource_t* resource, unsigned buffer, unsigned flags)",
    "hipGraphicsMapResources(int count, hipGraphicsResource_t* resources, hipStream_t stream = 0)",
    "hipGraphicsResourceGetMappedPointer(void** pointer, size_t* size, hipGraphicsResource_t resource)",
    "hipGraphicsUnmapResources(int count, hipGraphicsResource_t* resources, hipStream_t stream = 0)",
    "hipGraphicsUnregisterResource(hipGraphicsResource_t resource)",
    "hipImportExternalMemory(hipExternalMemory_t* memory, const hipExternalMemoryHandleDesc* description)",
    """hipExternalMemoryGetMappedBuffer(void** pointer, hipExternalMemory_t memory,
    const hipExternalMemoryBufferDesc* description)""",
    "hipDestroyExternalMemory(hipExternalMemory_t memory)",
    """hipImportExternalSemaphore(hipExternalSemaphore_t* semaphore,
    const hipExternalSemaphoreHandleDesc* description)""",
    "hipDestroyExternalSemaphore(hipExternalSemaphore_t semaphore)",
)
_declare(
    "virtual memory management",
    "5.1",
    """hipMemAddressReserve(void** pointer, size_t size, size_t alignment, void* wanted,
    unsigned long long flags)""",
    "hipMemAddressFree(void* pointer, size_t size)",
    """hipMemCreate(hipMemGenericAllocationHandle_t* handle, size_t size,
    const hipMemAllocationProp* properties, unsigned long long flags)""",
    "hipMemRelease(hipMemGenericAllocationHandle_t handle)",
    """hipMemMap(void* pointer, size_t size, size_t offset, hipMemGenericAllocationHandle_t handle,
    unsigned long long flags)""",
    "hipMemUnmap(void* pointer, size_t size)",
)
_declare(
    _NODES,
    "4.3",
    "hipGraphCreate(hipGraph_t* graph, unsigned flags)",
    f"hipGraphAddKernelNode({_NODE}, const hipKernelNodeParams* kernel)",
    f"hipGraphAddMemcpyNode({_NODE}, const hipMemcpy3DParms* copy)",
    f"hipGraphAddMemcpyNode1D({_NODE}, void* dst, const void* src, size_t size, hipMemcpyKind kind)",
    f"hipGraphAddMemsetNode({_NODE}, const hipMemsetParams* fill)",
)
_declare(_NODES, "4.5", f"hipGraphAddHostNode({_NODE}, const hipHostNodeParams* call)")
