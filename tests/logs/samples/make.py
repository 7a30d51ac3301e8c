"""Writes the sample files here with NumPy, SciPy and h5py, which share no code with hjb's readers."""

from pathlib import Path

import h5py  # type: ignore
import numpy as np
from scipy.io import savemat  # type: ignore

HERE = Path(__file__).parent
t = np.array([0, 0.25, 0.5, 0.75])
x = np.array([1.5, -2.25, 3, 0.125])
u = np.array([4.0, 5, -6, 7])
plain = np.column_stack([t, x, u])
stamps = np.datetime64("2024-02-29T23:59:59.5", "ns") + (t * 1000).astype("m8[ms]")

np.save(HERE / "plain.npy", plain)
np.save(HERE / "fortran_big_single.npy", np.asfortranarray(plain.astype(">f4")))
np.save(HERE / "records.npy", np.rec.fromarrays([u.astype("i2"), list("aabb"), x, t], names="U,label,x,time"))
padded = np.zeros(4, np.dtype([("t", "M8[ns]"), ("x", "f4"), ("u", "i1")], align=True))
padded["t"], padded["x"], padded["u"] = stamps, x, u
np.save(HERE / "dates.npy", padded)
np.save(HERE / "objects.npy", plain.astype(object))
np.save(HERE / "vector.npy", x)

savemat(HERE / "vectors.mat", {"t": t, "x": x.astype("f4"), "u": u.astype("i2"), "gain": 2.0, "title": "rig"})
savemat(HERE / "struct.mat", {"rig": {"time": t, "data": {"x": x, "u": u}}}, oned_as="column", do_compression=True)
savemat(HERE / "matrix.mat", {"log": plain})
savemat(HERE / "columns.mat", {"t": t, "y": np.column_stack([u, x]), "z": np.vstack([x, u]), "short": x[:3]})

np.save(HERE / "latin1.npy", np.rec.fromarrays([t, x, u], names=["t", "höhe", "u"]))
np.save(HERE / "titles.npy", np.rec.fromarrays([t, x, u], names=["t", "x", "u"], titles=["Clock", "Lift", "Drive"]))


def structs(fields: str, *rows: tuple[object, ...]) -> np.ndarray:
    return np.array([list(rows)], [(name, "O") for name in fields.split()])


def with_time(time: np.ndarray, values: np.ndarray) -> dict[str, object]:
    return {"time": time[:, None], "signals": {"values": values[:, None], "dimensions": 1.0, "label": ""}}


# Simulink's "structure with time", from a scope and from To Workspace blocks, and a recording of dSPACE's ControlDesk.
fine_t, fine_u = np.arange(7) / 8, np.repeat(u, 2)[:7]
savemat(HERE / "scope.mat", {"ScopeData": {"time": t, "signals": structs("values label", (u, "<u>"), (x, "x"))}})
savemat(HERE / "to_workspace.mat", {"x": with_time(t, x), "u": with_time(fine_t, fine_u)})
rasters = structs("Name Data Unit", ("", fine_t, "s"), ("", t, "s"))
signals = structs("Name Path Data XIndex", ("Out1", "Model Root/x", x, 2), ("u", "Labels", fine_u, 1))
savemat(HERE / "dspace.mat", {"rec1": {"X": rasters, "Y": signals}})


def set_class(node: h5py.HLObject, name: bytes) -> None:
    """MATLAB's strings are of the null-terminated type, with no room for the null."""
    kind = h5py.h5t.C_S1.copy()
    kind.set_size(len(name))
    h5py.h5a.create(node.id, b"MATLAB_class", kind, h5py.h5s.create(h5py.h5s.SCALAR)).write(np.array(name), kind)


with h5py.File(HERE / "v73.mat", "w", userblock_size=512) as file:
    set_class(file.create_group("rig"), b"struct")
    fields = np.empty(2, h5py.vlen_dtype(np.dtype("S1")))
    fields[0], fields[1] = np.array([b"x"]), np.array([b"u"])
    file["rig"].attrs["MATLAB_fields"] = fields
    for name, values in {"t": t, "rig/x": x, "rig/u": u}.items():
        set_class(file.create_dataset(name, data=values[None, :]), b"double")
with (HERE / "v73.mat").open("r+b") as raw:
    raw.write(b"MATLAB 7.3 MAT-file".ljust(116) + bytes(8) + b"\x00\x02IM")
