"""The controls that turn a mask into objects, and the table of those."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from qtpy.QtCore import QAbstractTableModel, Qt, Signal  # type: ignore[attr-defined]
from qtpy.QtWidgets import QCheckBox, QFormLayout, QLabel, QSpinBox, QTableView, QWidget

from .extras import Objects

_SWITCHES = {
    "split": ("Split touching", "Separate objects that touch, by their shape, size and brightness"),
    "drop_border": ("Drop at border", "Leave out the objects that touch the edge of the image"),
    "fill_slices": ("Fill slices", "Fill holes slice by slice"),
}
_NUMBERS = {
    "diameter": ("Diameter", "auto", " voxels", "That of a typical object, for splitting"),
    "shrink": ("Shrink first", "no", " voxels", "Take off a margin, which breaks thin bridges"),
    "keep_largest": ("Keep largest", "all", "", "Keep only so many objects"),
    "grow": ("Grow last", "no", " voxels", "Add a margin to the objects that are kept"),
}
_ORDER = ("split", "diameter", "drop_border", "shrink", "keep_largest", "grow", "fill_slices")


class Counting(QWidget):
    """A form for the arguments of `regio.export.clean_up`, above the count and the table.

    Signals:
        edited: The user has changed a setting.
    """

    edited = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.fields: dict[str, Any] = {}
        form = QFormLayout(self)
        form.setContentsMargins(0, 0, 0, 0)
        for name in _ORDER:
            field: Any
            if name in _SWITCHES:
                (label, tip), field = _SWITCHES[name], QCheckBox()
                field.toggled.connect(self.edited)
            else:
                label, unset, suffix, tip = _NUMBERS[name]
                field = QSpinBox(maximum=10**6, suffix=suffix)
                field.setSpecialValueText(unset)
                field.setKeyboardTracking(False)
                field.valueChanged.connect(self.edited)
            field.setToolTip(tip)
            form.addRow(label, field)
            self.fields[name] = field
        self.count, self.table, self._rows = QLabel(), QTableView(), _Rows()
        self.count.setStyleSheet("font-weight: bold")
        self.table.setModel(self._rows)
        self.table.verticalHeader().hide()
        self.table.setFixedHeight(170)
        form.addRow(self.count)
        form.addRow(self.table)
        self._shown: Objects | None = None

    def options(self) -> dict[str, Any]:
        """Return the arguments that are set."""
        values = {n: f.isChecked() if n in _SWITCHES else f.value() for n, f in self.fields.items()}
        return {name: value for name, value in values.items() if value}

    def restore(self, options: Mapping[str, Any]) -> None:
        """Undo `options`, without signalling."""
        self.blockSignals(True)
        for name, field in self.fields.items():
            (field.setChecked if name in _SWITCHES else field.setValue)(options.get(name, False))
        self.blockSignals(False)

    def display(self, objects: Objects | None) -> None:
        """Show the count and the table, or nothing."""
        if objects is not self._shown:
            self._shown = objects
            self._rows.replace({} if objects is None else objects.table)
            self.table.resizeColumnsToContents()
            self.count.setText("" if objects is None else _count(objects.counts))


def _count(counts: Sequence[int]) -> str:
    low, high = min(counts), max(counts)
    number = f"{low:,}" if low == high else f"{low:,} to {high:,}"
    frames = f" in each of {len(counts)} frames" if len(counts) > 1 else ""
    return f"{number} object{'' if number == '1' else 's'}{frames}"


class _Rows(QAbstractTableModel):
    """Columns as Qt wants them. Only the cells on screen are ever formatted."""

    def __init__(self) -> None:
        super().__init__()
        self._columns: list[tuple[str, Sequence[Any]]] = []

    def replace(self, table: Mapping[str, Sequence[Any]]) -> None:
        self.beginResetModel()
        self._columns = [(name, cells) for name, cells in table.items() if name != "file"]
        self.endResetModel()

    def rowCount(self, *_: Any) -> int:
        return len(self._columns[0][1]) if self._columns else 0

    def columnCount(self, *_: Any) -> int:
        return len(self._columns)

    def data(self, index: Any, role: int = Qt.ItemDataRole.DisplayRole) -> str | None:
        if role != Qt.ItemDataRole.DisplayRole:
            return None
        cell = self._columns[index.column()][1][index.row()]
        return f"{cell:.6g}" if isinstance(cell, float) else str(cell)

    def headerData(self, section: int, way: Any, role: int = Qt.ItemDataRole.DisplayRole) -> str | None:
        is_name = role == Qt.ItemDataRole.DisplayRole and way == Qt.Orientation.Horizontal
        return self._columns[section][0] if is_name else None
