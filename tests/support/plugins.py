"""Evaluators that are installed as another package's would be."""


def install_evaluator(folder, name, source):
    """`source` defines `evaluator`. It is found by a process that has `folder` on its path."""
    (folder / f"{name}.py").write_text(source)
    (distribution := folder / f"{name}-1.dist-info").mkdir()
    (distribution / "METADATA").write_text(f"Name: {name}\nVersion: 1\n")
    (distribution / "entry_points.txt").write_text(f"[steplens.evaluators]\n{name} = {name}:evaluator\n")
