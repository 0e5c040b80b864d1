"""Convert between objects and the JSON tree and array pools of a state file."""

import base64
import math
from collections.abc import Callable

import numpy as np

from regretless.arrays import Array, copy_aligned
from regretless.errors import StateError
from regretless.state.base import Stateful
from regretless.state.fields import Derived, LoadedValue
from regretless.state.records import USER_PREFIX, Record
from regretless.state.registry import get_fields, get_schema

_ARRAY_KINDS = "fiubM"


class Encoder:
    """Encodes objects as JSON. Arrays of one dtype share a pool, since archive members are slow.

    A list, dict, array or object that occurs again is written as `{"same": n}`, where n counts
    such values in the order of their first occurrence.
    """

    def __init__(self) -> None:
        self.pools: dict[str, list[Array]] = {}
        self.pool_sizes: dict[str, int] = {}
        # The values are kept so that their ids are not reused.
        self.references: dict[int, tuple[int, object]] = {}

    def encode(self, value: object, location: str) -> object:
        """Return the JSON node of `value`. `location` names it in error messages."""
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float):
            return value if math.isfinite(value) else {"float": repr(value)}
        if value is None or isinstance(value, int | str):
            return value
        if isinstance(value, bytes):
            return {"bytes": base64.b64encode(value).decode()}
        if isinstance(value, tuple):
            return {"tuple": [self.encode(item, location) for item in value]}
        if id(value) in self.references:
            return {"same": self.references[id(value)][0]}
        self.references[id(value)] = len(self.references), value
        if isinstance(value, list):
            return [self.encode(item, location) for item in value]
        if isinstance(value, dict):
            items = (item for pair in value.items() for item in pair)
            return {"dict": [self.encode(item, location) for item in items]}
        if isinstance(value, np.ndarray) and value.dtype.kind in _ARRAY_KINDS:
            pool = str(value.dtype)
            start = self.pool_sizes.get(pool, 0)
            self.pool_sizes[pool] = start + value.size
            self.pools.setdefault(pool, []).append(value.ravel())
            return {"array": pool, "start": start, "shape": value.shape}
        if isinstance(value, Stateful):
            return self._encode_object(value)
        raise StateError(
            f"{location} has type {type(value).__name__}, which cannot be saved. A state file "
            "holds numbers, text, arrays and parts, and no code. Write a function as a part, or "
            "use pickle."
        )

    def _encode_object(self, instance: Stateful) -> dict[str, object]:
        cls, state = type(instance), dict(instance.__getstate__())
        schema = get_schema(cls)
        fields = {}
        for key, (declaration, _) in get_fields(cls).items():
            name = declaration.attribute or key
            if isinstance(declaration, Derived):
                state.pop(name, None)
            elif name in state or not declaration.is_optional:
                if name not in state and not hasattr(cls, name):
                    raise StateError(
                        f"{cls.__name__} has no attribute {name!r}, so it cannot be saved. "
                        "Its __init__ must call super().__init__()."
                    )
                value = state.pop(name) if name in state else getattr(cls, name)
                fields[key] = self.encode(value, f"{cls.__name__}.{name}")
        node: dict[str, object] = {
            "type": schema.type_id if schema else USER_PREFIX + cls.__name__,
            "version": schema.version if schema else 1,
            "fields": fields,
        }
        if state:
            node["attributes"] = {
                name: self.encode(value, f"{cls.__name__}.{name}") for name, value in state.items()
            }
        return node


class Decoder:
    """Decodes the JSON tree of either format to records.

    Args:
        pools: The archive's arrays, by dtype name.
        migrate_object: For format 1, converts a record in place, given its module and class name.
    """

    def __init__(
        self,
        pools: dict[str, Array],
        migrate_object: Callable[[Record, str, str], None] | None = None,
    ) -> None:
        self.pools, self.migrate_object = pools, migrate_object
        self.references: list[object] = []
        self.unread_sizes = {name: pool.size for name, pool in pools.items()}

    def decode(self, node: LoadedValue) -> LoadedValue:
        """Return the value of a JSON node. A malformed node raises `ValueError`."""
        match node:
            case None | int() | float() | str():
                return node
            case list():
                items = self._add_reference(list[object]())
                items.extend(map(self.decode, node))
                return items
            case {"float": str(text)}:
                return float(text)
            case {"bytes": str(text)}:
                return base64.b64decode(text)
            case {"tuple": list(nodes)}:
                return tuple(map(self.decode, nodes))
            case {"same": int(index)} if index >= 0:
                return self.references[index]
            case {"dict": list(nodes)}:
                mapping = self._add_reference(dict[object, object]())
                items = list(map(self.decode, nodes))
                mapping.update(zip(items[::2], items[1::2], strict=True))
                return mapping
            case {"array": str(pool), "start": int(start), "shape": list(shape)}:
                return self._add_reference(self._read_array(pool, start, shape))
            case {"type": str(type_id), "version": int(version), "fields": dict(fields)}:
                record = self._add_reference(Record(type_id, version=version))
                record.fields = self._decode_values(fields)
                record.attributes = self._decode_values(node.get("attributes", {}))
                return record
            case {"class": str(name), "module": str(module), "fields": dict(fields)} if (
                self.migrate_object
            ):
                record = self._add_reference(Record(name))
                record.fields = self._decode_values(fields)
                self.migrate_object(record, module, name)
                return record
        raise ValueError(f"invalid node {str(node)[:60]}")

    def _decode_values(self, nodes: dict[str, object]) -> dict[str, object]:
        return {key: self.decode(node) for key, node in nodes.items()}

    def _add_reference[T](self, value: T) -> T:
        self.references.append(value)
        return value

    def _read_array(self, name: str, start: int, shape: list[int]) -> Array:
        pool, size = self.pools[name], math.prod(shape)
        # Arrays never overlap, so a small file cannot claim much memory.
        self.unread_sizes[name] -= size
        is_valid_pool = pool.ndim == 1 and pool.dtype.kind in _ARRAY_KINDS and pool.dtype.isnative
        if not is_valid_pool or min(start, self.unread_sizes[name], *shape) < 0:
            raise ValueError(f"invalid array of {name} at offset {start} with shape {shape}")
        return copy_aligned(pool[start : start + size].reshape(shape))
