"""Triton kernels of the usual kinds."""

import triton
import triton.language as tl


@triton.jit
def add(a, b, total, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = at < count
    tl.store(total + at, tl.load(a + at, inside) + tl.load(b + at, inside), inside)


@triton.jit
def softmax(source, result, width, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    at, inside = tl.program_id(0) * width + column, column < width
    row = tl.load(source + at, inside, float("-inf")).to(tl.float32)
    weights = tl.exp(row - tl.max(row))
    tl.store(result + at, weights / tl.sum(weights), inside)


@triton.jit
def layer_norm(source, gain, bias, result, width, epsilon, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    at, inside = tl.program_id(0) * width + column, column < width
    row = tl.load(source + at, inside, 0.0).to(tl.float32)
    centred = tl.where(inside, row - tl.sum(row) / width, 0.0)
    normal = centred / tl.sqrt(tl.sum(centred * centred) / width + epsilon)
    tl.store(result + at, normal * tl.load(gain + column, inside) + tl.load(bias + column, inside), inside)


@triton.jit
def matmul(a, b, c, m, n, k, b_step_k, b_step_n, TILE: tl.constexpr, DEPTH: tl.constexpr):
    rows = (tl.program_id(0) * TILE + tl.arange(0, TILE))[:, None]
    columns = (tl.program_id(1) * TILE + tl.arange(0, TILE))[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, k, DEPTH):
        depth = start + tl.arange(0, DEPTH)
        across, down = depth[None, :], depth[:, None]
        left = tl.load(a + rows * k + across, (rows < m) & (across < k), 0.0)
        right = tl.load(b + down * b_step_k + columns * b_step_n, (down < k) & (columns < n), 0.0)
        total = tl.dot(left, right, total)
    tl.store(c + rows * n + columns, total, (rows < m) & (columns < n))


@triton.jit
def attention(q, k, v, result, length, scale, CAUSAL: tl.constexpr, TILE: tl.constexpr, HEAD: tl.constexpr):
    """One tile of queries of one head, with a softmax that is rescaled as the keys go by."""
    head = tl.program_id(1) * length * HEAD + tl.arange(0, HEAD)[None, :]
    rows = (tl.program_id(0) * TILE + tl.arange(0, TILE))[:, None]
    queries = tl.load(q + head + rows * HEAD, rows < length, 0.0)
    peak = tl.full((TILE,), float("-inf"), tl.float32)
    mass = tl.zeros((TILE,), tl.float32)
    mixed = tl.zeros((TILE, HEAD), tl.float32)
    for start in range(0, (tl.program_id(0) + 1) * TILE if CAUSAL else length, TILE):
        others = start + tl.arange(0, TILE)
        at, inside = head + others[:, None] * HEAD, others[:, None] < length
        scores = tl.dot(queries, tl.trans(tl.load(k + at, inside, 0.0))) * scale
        visible = others[None, :] <= rows if CAUSAL else others[None, :] < length
        scores = tl.where(visible, scores, float("-inf"))
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        weights, fade = tl.exp(scores - new_peak[:, None]), tl.exp(peak - new_peak)
        mass = mass * fade + tl.sum(weights, 1)
        mixed = tl.dot(weights.to(queries.dtype), tl.load(v + at, inside, 0.0), mixed * fade[:, None])
        peak = new_peak
    tl.store(result + head + rows * HEAD, mixed / mass[:, None], rows < length)
