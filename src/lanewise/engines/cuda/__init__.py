from lanewise.errors import EngineUnavailableError


class CudaEngine:
    def __init__(self, exact: bool = False, timeout: float | None = None) -> None:
        raise EngineUnavailableError("The cuda engine is not built yet.")
