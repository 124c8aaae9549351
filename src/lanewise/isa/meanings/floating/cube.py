"""A direction as a face of a cube and a place on it."""

from typing import NamedTuple

from lanewise.formats.rows import F32
from lanewise.ir import Bool, Float, f32, select
from lanewise.isa.meanings.floating.family import floats
from lanewise.isa.meanings.floating.precision import Precision


class _Face(NamedTuple):
    on_z: Bool
    on_y: Bool
    major: Float

    def outward(self, value: Float) -> Float:
        return select(self.major < 0, -value, value)


def _face(x: Float, y: Float, z: Float) -> _Face:
    """Subnormals count as zero. In a tie, z wins, and then y."""
    x, y, z = (select(abs(value) < F32.smallest_normal, 0.0, value) for value in (x, y, z))
    on_z = (abs(z) >= abs(x)) & (abs(z) >= abs(y))
    on_y = ~on_z & (abs(y) >= abs(x))
    return _Face(on_z, on_y, select(on_z, z, select(on_y, y, x)))


@floats("v_cubeid_f32")
def face_number(x: Float, y: Float, z: Float) -> Float:
    face = _face(x, y, z)
    return select(face.on_z, 4.0, select(face.on_y, f32(2), 0.0)) + (face.major < 0).to(f32)


@floats("v_cubesc_f32")
def s_coordinate(x: Float, y: Float, z: Float) -> Float:
    face = _face(x, y, z)
    return select(face.on_y, x, face.outward(select(face.on_z, x, -z)))


@floats("v_cubetc_f32")
def t_coordinate(x: Float, y: Float, z: Float) -> Float:
    face = _face(x, y, z)
    return select(face.on_y, face.outward(z), -y)


@floats("v_cubema_f32")
def twice_the_major_axis(x: Float, y: Float, z: Float, precision: Precision) -> Float:
    precision.require_nearest()
    return _face(x, y, z).major * 2
