from feedd.v1 import schema_pb2 as _schema_pb2
from feedd.v1 import value_pb2 as _value_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class StepKind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    STEP_KIND_UNSPECIFIED: _ClassVar[StepKind]
    STEP_KIND_COMMIT: _ClassVar[StepKind]
    STEP_KIND_BACKFILL: _ClassVar[StepKind]
    STEP_KIND_ROLLBACK: _ClassVar[StepKind]
    STEP_KIND_NET: _ClassVar[StepKind]
    STEP_KIND_RESET: _ClassVar[StepKind]

class KeySource(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    KEY_SOURCE_UNSPECIFIED: _ClassVar[KeySource]
    KEY_SOURCE_OPTION: _ClassVar[KeySource]
    KEY_SOURCE_IDENTIFIER_FIELDS: _ClassVar[KeySource]
    KEY_SOURCE_EQUALITY_DELETES: _ClassVar[KeySource]
    KEY_SOURCE_ROW_LINEAGE: _ClassVar[KeySource]

class Op(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    OP_UNSPECIFIED: _ClassVar[Op]
    OP_INSERT: _ClassVar[Op]
    OP_UPDATE: _ClassVar[Op]
    OP_DELETE: _ClassVar[Op]
STEP_KIND_UNSPECIFIED: StepKind
STEP_KIND_COMMIT: StepKind
STEP_KIND_BACKFILL: StepKind
STEP_KIND_ROLLBACK: StepKind
STEP_KIND_NET: StepKind
STEP_KIND_RESET: StepKind
KEY_SOURCE_UNSPECIFIED: KeySource
KEY_SOURCE_OPTION: KeySource
KEY_SOURCE_IDENTIFIER_FIELDS: KeySource
KEY_SOURCE_EQUALITY_DELETES: KeySource
KEY_SOURCE_ROW_LINEAGE: KeySource
OP_UNSPECIFIED: Op
OP_INSERT: Op
OP_UPDATE: Op
OP_DELETE: Op

class Event(_message.Message):
    __slots__ = ("cursor", "step", "index", "truncate", "schema", "rows", "commit", "payload")
    CURSOR_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    TRUNCATE_FIELD_NUMBER: _ClassVar[int]
    SCHEMA_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    COMMIT_FIELD_NUMBER: _ClassVar[int]
    PAYLOAD_FIELD_NUMBER: _ClassVar[int]
    cursor: str
    step: Step
    index: int
    truncate: Truncate
    schema: _schema_pb2.Schema
    rows: Rows
    commit: StepEnd
    payload: Payload
    def __init__(self, cursor: _Optional[str] = ..., step: _Optional[_Union[Step, _Mapping]] = ..., index: _Optional[int] = ..., truncate: _Optional[_Union[Truncate, _Mapping]] = ..., schema: _Optional[_Union[_schema_pb2.Schema, _Mapping]] = ..., rows: _Optional[_Union[Rows, _Mapping]] = ..., commit: _Optional[_Union[StepEnd, _Mapping]] = ..., payload: _Optional[_Union[Payload, _Mapping]] = ...) -> None: ...

class Step(_message.Message):
    __slots__ = ("table", "kind", "from_snapshot_id", "to_snapshot_id", "commit_time", "operation", "key", "start_cursor", "schema")
    TABLE_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    FROM_SNAPSHOT_ID_FIELD_NUMBER: _ClassVar[int]
    TO_SNAPSHOT_ID_FIELD_NUMBER: _ClassVar[int]
    COMMIT_TIME_FIELD_NUMBER: _ClassVar[int]
    OPERATION_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    START_CURSOR_FIELD_NUMBER: _ClassVar[int]
    SCHEMA_FIELD_NUMBER: _ClassVar[int]
    table: str
    kind: StepKind
    from_snapshot_id: int
    to_snapshot_id: int
    commit_time: _timestamp_pb2.Timestamp
    operation: str
    key: Key
    start_cursor: str
    schema: _schema_pb2.Schema
    def __init__(self, table: _Optional[str] = ..., kind: _Optional[_Union[StepKind, str]] = ..., from_snapshot_id: _Optional[int] = ..., to_snapshot_id: _Optional[int] = ..., commit_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., operation: _Optional[str] = ..., key: _Optional[_Union[Key, _Mapping]] = ..., start_cursor: _Optional[str] = ..., schema: _Optional[_Union[_schema_pb2.Schema, _Mapping]] = ...) -> None: ...

class Key(_message.Message):
    __slots__ = ("source", "field_ids")
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    FIELD_IDS_FIELD_NUMBER: _ClassVar[int]
    source: KeySource
    field_ids: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, source: _Optional[_Union[KeySource, str]] = ..., field_ids: _Optional[_Iterable[int]] = ...) -> None: ...

class Truncate(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Rows(_message.Message):
    __slots__ = ("count", "columns", "changes")
    COUNT_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    CHANGES_FIELD_NUMBER: _ClassVar[int]
    count: int
    columns: _containers.RepeatedScalarFieldContainer[str]
    changes: _containers.RepeatedCompositeFieldContainer[RowChange]
    def __init__(self, count: _Optional[int] = ..., columns: _Optional[_Iterable[str]] = ..., changes: _Optional[_Iterable[_Union[RowChange, _Mapping]]] = ...) -> None: ...

class RowChange(_message.Message):
    __slots__ = ("op", "before", "after")
    OP_FIELD_NUMBER: _ClassVar[int]
    BEFORE_FIELD_NUMBER: _ClassVar[int]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    op: Op
    before: Row
    after: Row
    def __init__(self, op: _Optional[_Union[Op, str]] = ..., before: _Optional[_Union[Row, _Mapping]] = ..., after: _Optional[_Union[Row, _Mapping]] = ...) -> None: ...

class Row(_message.Message):
    __slots__ = ("values",)
    VALUES_FIELD_NUMBER: _ClassVar[int]
    values: _containers.RepeatedCompositeFieldContainer[_value_pb2.Value]
    def __init__(self, values: _Optional[_Iterable[_Union[_value_pb2.Value, _Mapping]]] = ...) -> None: ...

class StepEnd(_message.Message):
    __slots__ = ("author", "inserts", "updates", "deletes", "duplicate_keys", "continues")
    AUTHOR_FIELD_NUMBER: _ClassVar[int]
    INSERTS_FIELD_NUMBER: _ClassVar[int]
    UPDATES_FIELD_NUMBER: _ClassVar[int]
    DELETES_FIELD_NUMBER: _ClassVar[int]
    DUPLICATE_KEYS_FIELD_NUMBER: _ClassVar[int]
    CONTINUES_FIELD_NUMBER: _ClassVar[int]
    author: Author
    inserts: int
    updates: int
    deletes: int
    duplicate_keys: int
    continues: bool
    def __init__(self, author: _Optional[_Union[Author, _Mapping]] = ..., inserts: _Optional[int] = ..., updates: _Optional[int] = ..., deletes: _Optional[int] = ..., duplicate_keys: _Optional[int] = ..., continues: bool = ...) -> None: ...

class Author(_message.Message):
    __slots__ = ("engine", "engine_version", "app_id", "properties")
    class PropertiesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    ENGINE_FIELD_NUMBER: _ClassVar[int]
    ENGINE_VERSION_FIELD_NUMBER: _ClassVar[int]
    APP_ID_FIELD_NUMBER: _ClassVar[int]
    PROPERTIES_FIELD_NUMBER: _ClassVar[int]
    engine: str
    engine_version: str
    app_id: str
    properties: _containers.ScalarMap[str, str]
    def __init__(self, engine: _Optional[str] = ..., engine_version: _Optional[str] = ..., app_id: _Optional[str] = ..., properties: _Optional[_Mapping[str, str]] = ...) -> None: ...

class Payload(_message.Message):
    __slots__ = ("content_type", "text", "data")
    CONTENT_TYPE_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    content_type: str
    text: str
    data: bytes
    def __init__(self, content_type: _Optional[str] = ..., text: _Optional[str] = ..., data: _Optional[bytes] = ...) -> None: ...
