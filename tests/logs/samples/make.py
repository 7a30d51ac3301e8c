"""Writes the sample files here with NumPy, SciPy and hdf5storage, which share no code with hjb's readers."""

from pathlib import Path

import hdf5storage  # type: ignore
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
np.save(
    HERE / "dates.npy", np.array(list(zip(stamps, x, u)), np.dtype([("t", "M8[ns]"), ("x", "f4"), ("u", "i1")], True))
)
np.save(HERE / "objects.npy", plain.astype(object))
np.save(HERE / "vector.npy", x)

savemat(HERE / "vectors.mat", {"t": t, "x": x.astype("f4"), "u": u.astype("i2"), "gain": 2.0, "title": "rig"})
savemat(HERE / "struct.mat", {"rig": {"time": t, "data": {"x": x, "u": u}}}, oned_as="column", do_compression=True)
savemat(HERE / "matrix.mat", {"log": plain})
savemat(HERE / "columns.mat", {"t": t, "y": np.column_stack([u, x]), "z": np.vstack([x, u]), "short": x[:3]})
hdf5storage.savemat(
    str(HERE / "v73.mat"), {"t": t, "rig": {"x": x, "u": u}}, truncate_existing=True, store_python_metadata=False
)
