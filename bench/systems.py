#!/usr/bin/env python3
"""Writes test systems of about --rows unknowns each. Needs only NumPy and SciPy.

    systems.py --rows 200000 --out DIR [--mtx] [--order rcm|lattice|random] [NAME ...]

DIR/NAME.npz loads with scipy.sparse.load_npz. np.load of the same file also gives `b`, `B` (the
near-null space, one column a mode), `coords` (one row a node) and `block` (unknowns a node).
--spe10 FILE makes `reservoir` the real SPE10 model 2 (1,122,000 rows, whatever --rows is), from
an .npz that holds `k[3, 85, 220, 60]`.
--mtx adds NAME.mtx, NAME_b.mtx and NAME_B.mtx.

A seed gives the same problem everywhere but not the same last bits, which depend on libm, the FFT
and Qhull. To compare digests between machines, move the file.
"""

import argparse
import functools
import pathlib
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import scipy.io
import scipy.sparse as sp
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.sparse.csgraph import reverse_cuthill_mckee
from scipy.spatial import Delaunay, cKDTree

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]


class System(NamedTuple):
    """The equations A x = b, and what multigrid may want to know about them."""

    A: sp.csr_array
    b: Floats
    B: Floats  # the near-null space, one column a mode
    coords: NDArray[np.float64 | np.int16]  # one row a node; whole numbers on the plain grids
    block: int  # unknowns a node


def sum_into(slots: Indices, terms: Floats, count: int) -> Floats:
    """Adds each term to its slot in an array of `count` zeros."""
    return np.asarray(np.bincount(slots.ravel(), terms.ravel(), count), np.float64)


class Mesh:
    """Delaunay tetrahedra of a shaken, graded lattice.

    They fill a length x 1 x 1 box with one bore per unit of length.
    """

    def __init__(self, nodes: float, length: int, rng: Generator, bore: float = 0.18) -> None:
        m = max(4, round((nodes / (0.8 * length)) ** (1 / 3)) - 1)
        last = np.array([length * m, m, m])
        lattice = np.indices(last + 1).reshape(3, -1).T
        shake = rng.uniform(-0.35, 0.35, lattice.shape)
        shake[(lattice == 0) | (lattice == last)] = 0  # a face's points stay in its plane
        p = (lattice + shake) / m
        # The mesh is three times finer at a bore than at a face.
        p += 0.5 * np.sin(2 * np.pi * p) / (2 * np.pi)
        p = np.where(lattice == last, last / m, p)
        # Far points take the flat faces off the hull, where Qhull would spend most of its time
        # merging them.
        corners = np.indices((2, 2, 2)).reshape(3, -1).T - 0.5
        far = last / m / 2 + corners * rng.uniform(20, 21, (8, 3))
        t = Delaunay(np.concatenate([p, far])).simplices
        t = t[t.max(axis=1) < len(p)]

        centre = p[t].mean(axis=1)
        t = t[np.hypot(centre[:, 0] % 1 - 0.5, centre[:, 1] - 0.5) > bore]
        e = p[t[:, 1:]] - p[t[:, :1]]
        normals = np.cross(e[:, [1, 2, 0]], e[:, [2, 0, 1]])
        det = np.einsum("ti,ti->t", e[:, 0], normals[:, 0])
        edge2 = ((e**2).sum(axis=(1, 2)) + ((e - e[:, [1, 2, 0]]) ** 2).sum(axis=(1, 2))) / 6
        # A mesher would repair slivers. We leave them out, which opens slits of almost no volume.
        keep = np.sqrt(2) * np.abs(det) / edge2**1.5 > 0.03
        t, normals, det = t[keep], normals[keep], det[keep]

        used, t = np.unique(t, return_inverse=True)
        self.p: Floats = p[used]
        self.t: Indices = t.reshape(-1, 4).astype(np.int64)
        self.volume: Floats = np.abs(det) / 6
        self.size: Floats = np.sqrt(edge2[keep])
        g = normals / det[:, None, None]
        # The gradients of the shape functions, indexed [tetrahedron, corner, axis].
        self.grad: Floats = np.concatenate([-g.sum(axis=1, keepdims=True), g], axis=1)
        self.centre: Floats = self.p[self.t].mean(axis=1)
        self.n = n = len(used)
        entries = (self.t[:, :, None] * n + self.t[:, None, :]).ravel()
        pairs, slot = np.unique(entries, return_inverse=True)
        self.slot: Indices = slot
        self.indices: Indices = pairs % n
        self.indptr: Indices = np.searchsorted(pairs, np.arange(n + 1) * n)

    def values(self, local: Floats) -> Floats:
        return sum_into(self.slot, local, len(self.indices))

    def matrix(self, local: Floats) -> sp.csr_array:
        return sp.csr_array((self.values(local), self.indices, self.indptr), shape=(self.n, self.n))

    def load(self, corner_weight: float | Floats = 0.25) -> Floats:
        w = np.broadcast_to(self.volume[:, None] * corner_weight, self.t.shape)
        return sum_into(self.t, w, self.n)


@functools.lru_cache(maxsize=1)
def cached_mesh(nodes: float, length: int, seed: int) -> Mesh:
    return Mesh(nodes, length, np.random.default_rng(seed))


def outer(a: Floats, b: Floats) -> Floats:
    return a[:, :, None] * b[:, None, :]


def gram(g: Floats) -> Floats:
    return sum((outer(g[..., k], g[..., k]) for k in range(3)), np.zeros(()))


def spread(nodes: Indices, block: int) -> Indices:
    return (nodes[:, None] * block + np.arange(block)).ravel()


def clamp(
    mesh: Mesh, A: sp.csr_array, b: Floats, B: Floats | None = None, block: int = 1
) -> System:
    """Removes the unknowns on the face x = 0. The other faces are free."""
    nodes = np.flatnonzero(mesh.p[:, 0] > 0)
    free = spread(nodes, block)
    B = np.ones((mesh.n, 1)) if B is None else B
    return System(A[free][:, free], b[free], B[free], mesh.p[nodes], block)


def diffusion(mesh: Mesh, g: Floats, k: float | Floats = 1.0) -> System:
    return clamp(mesh, mesh.matrix((k * mesh.volume)[:, None, None] * gram(g)), mesh.load())


def poisson(rows: int, rng: Generator) -> System:
    """Linear tetrahedra, unit source."""
    mesh = cached_mesh(rows, 1, int(rng.integers(2**32)))
    return diffusion(mesh, mesh.grad)


def jumps(rows: int, rng: Generator) -> System:
    """200 grains with conductivities from 1e-3 to 1e3."""
    mesh = cached_mesh(rows, 1, int(rng.integers(2**32)))
    grain = cKDTree(rng.random((200, 3))).query(mesh.centre)[1]
    return diffusion(mesh, mesh.grad, (10.0 ** rng.uniform(-3, 3, 200))[grain])


def anisotropic(rows: int, rng: Generator) -> System:
    """Conduction 1,000 times better along fibres that turn with height."""
    mesh = cached_mesh(rows, 1, int(rng.integers(2**32)))
    angle = np.pi * (mesh.centre[:, 2] - 0.5) * 2 / 3
    fibre = np.stack([np.cos(angle), np.sin(angle), 0 * angle], axis=1)
    along = np.einsum("tai,ti->ta", mesh.grad, fibre)[:, :, None] * fibre[:, None, :]
    return diffusion(mesh, along + np.sqrt(1e-3) * (mesh.grad - along))


def elasticity(rows: int, rng: Generator, nu: float = 0.3) -> System:
    """A 3 x 1 x 1 cantilever under its own weight; B holds the six rigid-body modes."""
    mesh = cached_mesh(rows / 3, 3, int(rng.integers(2**32)))
    lam, mu = nu / ((1 + nu) * (1 - 2 * nu)), 1 / (2 * (1 + nu))
    g, blocks = mesh.grad, np.empty((len(mesh.indices), 3, 3))
    for i, j in np.ndindex(3, 3):
        local = lam * outer(g[..., i], g[..., j]) + mu * outer(g[..., j], g[..., i])
        if i == j:
            local += mu * gram(g)
        blocks[:, i, j] = mesh.values(mesh.volume[:, None, None] * local)
    A = sp.bsr_array((blocks, mesh.indices, mesh.indptr), shape=(3 * mesh.n,) * 2).tocsr()
    r = mesh.p - mesh.p.mean(axis=0)
    modes = [np.tile(a, mesh.n) for a in np.eye(3)] + [np.cross(a, r).ravel() for a in np.eye(3)]
    return clamp(mesh, A, np.outer(mesh.load(), [0, 0, -1]).ravel(), np.stack(modes, axis=1), 3)


def convection(rows: int, rng: Generator, diffusivity: float = 1e-3) -> System:
    """Unsymmetric: a vortex round the bore at Peclet number 1,000, with streamline upwinding."""
    mesh = cached_mesh(rows, 1, int(rng.integers(2**32)))
    x, y, _ = np.pi * mesh.centre.T
    wind = np.stack([np.sin(x) * np.cos(y), -np.cos(x) * np.sin(y), 0 * x], axis=1)
    tau = 1 / np.hypot(
        2 * np.linalg.norm(wind, axis=1) / mesh.size, 12 * diffusivity / mesh.size**2
    )
    drift = np.einsum("tai,ti->ta", mesh.grad, wind)
    test = 0.25 + tau[:, None] * drift
    local = mesh.volume[:, None, None] * (diffusivity * gram(mesh.grad) + outer(test, drift))
    return clamp(mesh, mesh.matrix(local), mesh.load(test))


def random_field(shape: Sequence[int], lengths: Sequence[float], rng: Generator) -> Floats:
    waves = [
        (2 * np.pi * length * np.fft.fftfreq(n)) ** 2
        for n, length in zip(shape, lengths, strict=True)
    ]
    k2 = sum(np.ix_(*waves))
    f = np.fft.ifftn(np.fft.fftn(rng.standard_normal(shape)) / (1 + k2)).real
    field: Floats = (f - f.mean()) / f.std()
    return field


def reservoir(rows: int, rng: Generator, k: Floats | None = None) -> System:
    """Two-point Darcy fluxes in cells of size 20 x 10 x 2, with pressure 1 and 0 on the ends.

    The rock is synthetic, in the manner of SPE10 (smooth layers over channels), unless k gives the
    permeabilities kx, ky and kz, each indexed [z, y, x].
    """
    if k is None:
        s = (rows / (85 * 220 * 60)) ** (1 / 3)
        shape = tuple(max(3, round(n * s)) for n in (85, 220, 60))
        kh = 10.0 ** np.clip(1 + 1.2 * random_field(shape, (0.7 * s, 12 * s, 6 * s), rng), -3, 4.3)
        channel = np.abs(random_field(shape, (1.5 * s, 40 * s, 5 * s), rng)) < 0.4
        lower = (np.arange(shape[0]) >= 0.41 * shape[0])[:, None, None]
        kh = np.where(lower, np.where(channel, 300, 0.03) * kh**0.4, kh)
        k = np.stack([kh, kh, kh * np.where(lower & ~channel, 1e-3, 0.3)])
    shape, h = k[0].shape, np.array([2.0, 10.0, 20.0])
    cell = np.arange(k[0].size).reshape(shape)
    upper = sp.csr_array((cell.size,) * 2)
    for axis, ka in enumerate(k[::-1]):
        c = np.moveaxis(cell, axis, 0)
        half = np.moveaxis(2 * ka * h.prod() / h[axis] ** 2, axis, 0)
        flow = 1 / (1 / half[:-1] + 1 / half[1:])
        upper = upper + sp.coo_array(
            (flow.ravel(), (c[:-1].ravel(), c[1:].ravel())), shape=upper.shape
        )
        if axis == 1:
            b, outlet = np.zeros(cell.size), np.zeros(cell.size)
            b[c[0]], outlet[c[-1]] = half[0], half[-1]
    links = upper + upper.T
    A = sp.diags_array(links.sum(axis=1) + b + outlet) - links
    coords = ((np.indices(shape).reshape(3, -1).T + 0.5) * h)[:, ::-1]
    return System(sp.csr_array(A), b, np.ones((cell.size, 1)), coords, 1)


def grid(rows: int, axes: int, box: bool) -> System:
    """The Laplacians of the `gen:poisson` generators, with a source of ones."""
    m = round(rows ** (1 / axes))
    line = sp.diags_array([1.0, float(box), 1.0], offsets=[-1, 0, 1], shape=(m, m), format="csr")
    line.eliminate_zeros()
    combine = functools.partial(sp.kron if box else sp.kronsum, format="csr")
    links = functools.reduce(combine, [line] * axes)
    A = sp.csr_array(sp.eye_array(m**axes, format="csr") * (3**axes if box else 2 * axes) - links)
    coords = np.indices((m,) * axes, np.int16).reshape(axes, -1).T
    return System(A, np.ones(m**axes), np.ones((m**axes, 1)), coords, 1)


PROBLEMS: dict[str, Callable[[int, Generator], System]] = {
    "poisson": poisson,
    "jumps": jumps,
    "anisotropic": anisotropic,
    "convection": convection,
    "elasticity": elasticity,
    "reservoir": reservoir,
    "grid5": lambda rows, _: grid(rows, 2, box=False),
    "grid7": lambda rows, _: grid(rows, 3, box=False),
    "grid27": lambda rows, _: grid(rows, 3, box=True),
}


def make(
    name: str, rows: int, seed: int = 1, order: str = "rcm", rock: Floats | None = None
) -> System:
    """The named system, with sorted columns. Only `reservoir` uses `rock`, as its permeability."""
    rng = np.random.default_rng(seed)
    A, b, B, coords, block = (
        reservoir(rows, rng, rock) if name == "reservoir" else PROBLEMS[name](rows, rng)
    )
    if order == "random" or (order == "rcm" and not name.startswith(("reservoir", "grid"))):
        if order == "random":
            nodes = rng.permutation(len(coords))
        else:
            nodes = reverse_cuthill_mckee(
                sp.csr_matrix(A[::block][:, ::block]), symmetric_mode=True
            )
        new = spread(nodes.astype(np.int64), block)
        A, b, B, coords = A[new][:, new], b[new], B[new], coords[nodes]
    A.sort_indices()
    if A.nnz < 2**31:
        A = sp.csr_array(
            (A.data, A.indices.astype(np.int32), A.indptr.astype(np.int32)), shape=A.shape
        )
    return System(A, b, B, coords, block)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(PROBLEMS))
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--out", type=pathlib.Path, default=pathlib.Path("problems"))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--order", choices=["rcm", "lattice", "random"], default="rcm")
    parser.add_argument("--mtx", action="store_true")
    parser.add_argument("--spe10", metavar="FILE")
    args = parser.parse_args()
    if unknown := set(args.names) - set(PROBLEMS):
        parser.error(f"unknown problem: {', '.join(sorted(unknown))}")
    args.out.mkdir(parents=True, exist_ok=True)
    for name in args.names or PROBLEMS:
        start = time.process_time()
        rock = None
        if args.spe10 and name == "reservoir":
            rock = np.load(args.spe10)["k"].astype(float)
        A, b, B, coords, block = make(name, args.rows, args.seed, args.order, rock)
        np.savez(
            args.out / f"{name}.npz",
            format="csr",
            _is_array=True,
            shape=A.shape,
            data=A.data,
            indices=A.indices,
            indptr=A.indptr,
            b=b,
            B=B,
            coords=coords,
            block=block,
        )
        if args.mtx:
            for suffix, value in (("", A), ("_b", b[:, None]), ("_B", B)):
                scipy.io.mmwrite(args.out / f"{name}{suffix}.mtx", value, symmetry="general")
        lengths = np.diff(A.indptr)
        print(
            f"{name:12} {A.shape[0]:>10,} rows {A.nnz:>12,} nonzeros, "
            f"{lengths.min()} to {lengths.max()} a row, "
            f"{time.process_time() - start:.1f} s of processor",
            flush=True,
        )


if __name__ == "__main__":
    main()
