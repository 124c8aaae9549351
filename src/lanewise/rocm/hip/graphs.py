"""Graphs by stream capture."""

from typing import Any

from lanewise.errors import StatusError, UnsupportedError
from lanewise.rocm.abi.types import C
from lanewise.rocm.hip.api import c_api, check_flags, thread
from lanewise.runtime.graphs import CaptureMode, Graph
from lanewise.runtime.streams import Stream

_graphs = c_api.handles("hipGraph_t", "graph", "hipErrorInvalidValue")
_executables = c_api.handles("hipGraphExec_t", "executable graph", "hipErrorInvalidValue")


@c_api(
    "hipError_t hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode mode)",
    since="4.3",
    per_thread="5.3",
)
def _begin(stream: Stream, mode: Any) -> None:
    """Record the stream's work instead of running it. Other streams join by waiting for its events."""
    if stream.branch is not None:
        raise StatusError(C.hipErrorIllegalState, "The stream is being captured already.")
    stream.begin_capture(CaptureMode(mode))


@c_api(
    "hipError_t hipStreamEndCapture(hipStream_t stream, out hipGraph_t* graph)", since="4.3", per_thread="5.3"
)
def _end(stream: Stream) -> Graph:
    """The graph of what was recorded."""
    if stream.branch is None:
        raise StatusError(C.hipErrorIllegalState, "The stream is not being captured.")
    return stream.end_capture()


@c_api(
    "hipError_t hipStreamIsCapturing(hipStream_t stream, out hipStreamCaptureStatus* status)",
    since="4.3",
    per_thread="5.3",
)
def _status(stream: Stream) -> Any:
    """Whether the stream is being captured, and whether an error has spoiled that."""
    if stream.branch is None:
        return C.hipStreamCaptureStatusNone
    return (
        C.hipStreamCaptureStatusInvalidated
        if stream.branch.capture.is_invalid
        else C.hipStreamCaptureStatusActive
    )


@c_api(
    """hipError_t hipStreamGetCaptureInfo(hipStream_t stream, out hipStreamCaptureStatus* status,
    optional out unsigned long long* id = 0)""",
    since="4.5",
    per_thread="5.3",
)
def _capture_info(stream: Stream) -> tuple[Any, int]:
    """As `hipStreamIsCapturing`, with the capture's number."""
    return _status(stream), stream.branch.capture.number if stream.branch else 0


@c_api("hipError_t hipThreadExchangeStreamCaptureMode(inout hipStreamCaptureMode* mode)", since="5.0")
def _exchange_mode(mode: Any) -> Any:
    """Set which captures forbid this thread's unsafe calls, such as `hipMalloc`, and get the mode before."""
    before, thread.capture_mode = thread.capture_mode, CaptureMode(mode)
    return C.hipStreamCaptureMode(before)


@c_api("hipError_t hipGraphClone(out hipGraph_t* clone, hipGraph_t graph)", since="4.5")
@c_api(
    """hipError_t hipGraphInstantiate(out hipGraphExec_t* executable, hipGraph_t graph,
    hipGraphNode_t* errorNode = 0, char* log = 0, size_t logBytes = 0)""",
    since="4.3",
)
def _copy(graph: Graph, *_: int) -> Graph:
    """A copy that outlives the graph."""
    return Graph(graph.nodes)


@c_api(
    """hipError_t hipGraphInstantiateWithFlags(out hipGraphExec_t* executable, hipGraph_t graph,
    unsigned long long flags = 0)""",
    since="4.5",
)
def _instantiate(graph: Graph, flags: int) -> Graph:
    """As `hipGraphInstantiate`. Captured allocations keep their addresses from launch to launch."""
    check_flags(flags, C.hipGraphInstantiateFlagAutoFreeOnLaunch, C.hipGraphInstantiateFlagUseNodePriority)
    return _copy(graph)


@c_api(
    "hipError_t hipGraphLaunch(hipGraphExec_t executable, hipStream_t stream)", since="4.3", per_thread="5.3"
)
def _launch(executable: Graph, stream: Stream) -> None:
    """Run the nodes one at a time, in the order of their capture."""
    stream.submit(Graph(executable.nodes).run)


@c_api("hipError_t hipGraphUpload(hipGraphExec_t executable, hipStream_t stream)", since="5.3")
def _upload(_: Graph, __: Stream) -> None:
    """A hint."""


@c_api(
    """hipError_t hipGraphExecUpdate(hipGraphExec_t executable, hipGraph_t graph,
    optional out hipGraphNode_t* errorNode, out hipGraphExecUpdateResult* result)""",
    since="4.5",
)
def _update(executable: Graph, graph: Graph) -> tuple[int, Any]:
    """Take another graph's nodes. Any graph will do, where ROCm needs one of the same shape."""
    executable.nodes = graph.nodes
    return 0, C.hipGraphExecUpdateSuccess


@c_api("hipError_t hipGraphGetNodes(hipGraph_t graph, hipGraphNode_t* nodes, out size_t* count)", since="4.4")
def _count_nodes(graph: Graph, nodes: int) -> int:
    """The number of nodes. `nodes` must be null, as nothing takes a node."""
    if nodes:
        raise UnsupportedError("lanewise does not support graphs node by node. Pass null to get their count.")
    return len(graph.nodes)


@c_api("hipError_t hipGraphDestroy(hipGraph_t graph)", since="4.3")
def _destroy(graph: Graph) -> None:
    """Destroy a graph."""
    _graphs.remove(graph)


@c_api("hipError_t hipGraphExecDestroy(hipGraphExec_t executable)", since="4.3")
def _destroy_executable(executable: Graph) -> None:
    """Destroy an executable graph. Its queued launches still run."""
    _executables.remove(executable)
