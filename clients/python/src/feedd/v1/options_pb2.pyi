from feedd.v1 import event_pb2 as _event_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Anchor(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    ANCHOR_UNSPECIFIED: _ClassVar[Anchor]
    ANCHOR_EARLIEST: _ClassVar[Anchor]
    ANCHOR_CURRENT: _ClassVar[Anchor]
    ANCHOR_LATEST: _ClassVar[Anchor]

class Format(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    FORMAT_UNSPECIFIED: _ClassVar[Format]
    FORMAT_PROTOBUF: _ClassVar[Format]
    FORMAT_JSON: _ClassVar[Format]
    FORMAT_DEBEZIUM: _ClassVar[Format]
    FORMAT_AVRO: _ClassVar[Format]
    FORMAT_ARROW: _ClassVar[Format]
    FORMAT_CSV: _ClassVar[Format]
    FORMAT_PARQUET: _ClassVar[Format]
ANCHOR_UNSPECIFIED: Anchor
ANCHOR_EARLIEST: Anchor
ANCHOR_CURRENT: Anchor
ANCHOR_LATEST: Anchor
FORMAT_UNSPECIFIED: Format
FORMAT_PROTOBUF: Format
FORMAT_JSON: Format
FORMAT_DEBEZIUM: Format
FORMAT_AVRO: Format
FORMAT_ARROW: Format
FORMAT_CSV: Format
FORMAT_PARQUET: Format

class Position(_message.Message):
    __slots__ = ("anchor", "snapshot_id", "tag", "time", "cursor", "text")
    ANCHOR_FIELD_NUMBER: _ClassVar[int]
    SNAPSHOT_ID_FIELD_NUMBER: _ClassVar[int]
    TAG_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    CURSOR_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    anchor: Anchor
    snapshot_id: int
    tag: str
    time: _timestamp_pb2.Timestamp
    cursor: str
    text: str
    def __init__(self, anchor: _Optional[_Union[Anchor, str]] = ..., snapshot_id: _Optional[int] = ..., tag: _Optional[str] = ..., time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., cursor: _Optional[str] = ..., text: _Optional[str] = ...) -> None: ...

class ReadOptions(_message.Message):
    __slots__ = ("branch", "key", "columns", "ops", "filter", "upsert", "catch_up", "reset_on_lost_history", "verify_rewrites", "exclude_columns")
    BRANCH_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    OPS_FIELD_NUMBER: _ClassVar[int]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    UPSERT_FIELD_NUMBER: _ClassVar[int]
    CATCH_UP_FIELD_NUMBER: _ClassVar[int]
    RESET_ON_LOST_HISTORY_FIELD_NUMBER: _ClassVar[int]
    VERIFY_REWRITES_FIELD_NUMBER: _ClassVar[int]
    EXCLUDE_COLUMNS_FIELD_NUMBER: _ClassVar[int]
    branch: str
    key: _containers.RepeatedScalarFieldContainer[str]
    columns: _containers.RepeatedScalarFieldContainer[str]
    ops: _containers.RepeatedScalarFieldContainer[_event_pb2.Op]
    filter: str
    upsert: bool
    catch_up: bool
    reset_on_lost_history: bool
    verify_rewrites: bool
    exclude_columns: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, branch: _Optional[str] = ..., key: _Optional[_Iterable[str]] = ..., columns: _Optional[_Iterable[str]] = ..., ops: _Optional[_Iterable[_Union[_event_pb2.Op, str]]] = ..., filter: _Optional[str] = ..., upsert: bool = ..., catch_up: bool = ..., reset_on_lost_history: bool = ..., verify_rewrites: bool = ..., exclude_columns: _Optional[_Iterable[str]] = ...) -> None: ...
