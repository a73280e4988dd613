from feedd.v1 import event_pb2 as _event_pb2
from feedd.v1 import options_pb2 as _options_pb2
from feedd.v1 import schema_pb2 as _schema_pb2
from google.protobuf import duration_pb2 as _duration_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ListTablesRequest(_message.Message):
    __slots__ = ("page_size", "page_token")
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    page_size: int
    page_token: str
    def __init__(self, page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListTablesResponse(_message.Message):
    __slots__ = ("tables", "next_page_token")
    TABLES_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    tables: _containers.RepeatedCompositeFieldContainer[Table]
    next_page_token: str
    def __init__(self, tables: _Optional[_Iterable[_Union[Table, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class Table(_message.Message):
    __slots__ = ("name",)
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class DescribeTableRequest(_message.Message):
    __slots__ = ("table",)
    TABLE_FIELD_NUMBER: _ClassVar[int]
    table: str
    def __init__(self, table: _Optional[str] = ...) -> None: ...

class DescribeTableResponse(_message.Message):
    __slots__ = ("table", "uuid", "format_version", "schema", "head", "oldest")
    TABLE_FIELD_NUMBER: _ClassVar[int]
    UUID_FIELD_NUMBER: _ClassVar[int]
    FORMAT_VERSION_FIELD_NUMBER: _ClassVar[int]
    SCHEMA_FIELD_NUMBER: _ClassVar[int]
    HEAD_FIELD_NUMBER: _ClassVar[int]
    OLDEST_FIELD_NUMBER: _ClassVar[int]
    table: Table
    uuid: str
    format_version: int
    schema: _schema_pb2.Schema
    head: Commit
    oldest: Commit
    def __init__(self, table: _Optional[_Union[Table, _Mapping]] = ..., uuid: _Optional[str] = ..., format_version: _Optional[int] = ..., schema: _Optional[_Union[_schema_pb2.Schema, _Mapping]] = ..., head: _Optional[_Union[Commit, _Mapping]] = ..., oldest: _Optional[_Union[Commit, _Mapping]] = ...) -> None: ...

class Commit(_message.Message):
    __slots__ = ("snapshot_id", "parent_snapshot_id", "sequence_number", "commit_time", "operation", "summary", "author")
    class SummaryEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    SNAPSHOT_ID_FIELD_NUMBER: _ClassVar[int]
    PARENT_SNAPSHOT_ID_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_NUMBER_FIELD_NUMBER: _ClassVar[int]
    COMMIT_TIME_FIELD_NUMBER: _ClassVar[int]
    OPERATION_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    AUTHOR_FIELD_NUMBER: _ClassVar[int]
    snapshot_id: int
    parent_snapshot_id: int
    sequence_number: int
    commit_time: _timestamp_pb2.Timestamp
    operation: str
    summary: _containers.ScalarMap[str, str]
    author: _event_pb2.Author
    def __init__(self, snapshot_id: _Optional[int] = ..., parent_snapshot_id: _Optional[int] = ..., sequence_number: _Optional[int] = ..., commit_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., operation: _Optional[str] = ..., summary: _Optional[_Mapping[str, str]] = ..., author: _Optional[_Union[_event_pb2.Author, _Mapping]] = ...) -> None: ...

class ListCommitsRequest(_message.Message):
    __slots__ = ("table", "branch", "page_size", "page_token")
    TABLE_FIELD_NUMBER: _ClassVar[int]
    BRANCH_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    table: str
    branch: str
    page_size: int
    page_token: str
    def __init__(self, table: _Optional[str] = ..., branch: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListCommitsResponse(_message.Message):
    __slots__ = ("commits", "next_page_token")
    COMMITS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    commits: _containers.RepeatedCompositeFieldContainer[Commit]
    next_page_token: str
    def __init__(self, commits: _Optional[_Iterable[_Union[Commit, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class SubscribeRequest(_message.Message):
    __slots__ = ("table", "to", "net", "options", "format", "subscription", "receipt", "max_message_bytes", "resume", "shards", "worker", "part")
    TABLE_FIELD_NUMBER: _ClassVar[int]
    FROM_FIELD_NUMBER: _ClassVar[int]
    TO_FIELD_NUMBER: _ClassVar[int]
    NET_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    SUBSCRIPTION_FIELD_NUMBER: _ClassVar[int]
    RECEIPT_FIELD_NUMBER: _ClassVar[int]
    MAX_MESSAGE_BYTES_FIELD_NUMBER: _ClassVar[int]
    RESUME_FIELD_NUMBER: _ClassVar[int]
    SHARDS_FIELD_NUMBER: _ClassVar[int]
    WORKER_FIELD_NUMBER: _ClassVar[int]
    PART_FIELD_NUMBER: _ClassVar[int]
    table: str
    to: _options_pb2.Position
    net: bool
    options: _options_pb2.ReadOptions
    format: _options_pb2.Format
    subscription: str
    receipt: str
    max_message_bytes: int
    resume: _containers.RepeatedCompositeFieldContainer[Resume]
    shards: int
    worker: str
    part: Part
    def __init__(self, table: _Optional[str] = ..., to: _Optional[_Union[_options_pb2.Position, _Mapping]] = ..., net: bool = ..., options: _Optional[_Union[_options_pb2.ReadOptions, _Mapping]] = ..., format: _Optional[_Union[_options_pb2.Format, str]] = ..., subscription: _Optional[str] = ..., receipt: _Optional[str] = ..., max_message_bytes: _Optional[int] = ..., resume: _Optional[_Iterable[_Union[Resume, _Mapping]]] = ..., shards: _Optional[int] = ..., worker: _Optional[str] = ..., part: _Optional[_Union[Part, _Mapping]] = ..., **kwargs) -> None: ...

class Part(_message.Message):
    __slots__ = ("index", "count", "unpaired")
    INDEX_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    UNPAIRED_FIELD_NUMBER: _ClassVar[int]
    index: int
    count: int
    unpaired: bool
    def __init__(self, index: _Optional[int] = ..., count: _Optional[int] = ..., unpaired: bool = ...) -> None: ...

class Split(_message.Message):
    __slots__ = ("table", "shard")
    TABLE_FIELD_NUMBER: _ClassVar[int]
    SHARD_FIELD_NUMBER: _ClassVar[int]
    table: str
    shard: int
    def __init__(self, table: _Optional[str] = ..., shard: _Optional[int] = ...) -> None: ...

class Resume(_message.Message):
    __slots__ = ("split", "cursor", "receipt", "end_snapshot_id")
    SPLIT_FIELD_NUMBER: _ClassVar[int]
    CURSOR_FIELD_NUMBER: _ClassVar[int]
    RECEIPT_FIELD_NUMBER: _ClassVar[int]
    END_SNAPSHOT_ID_FIELD_NUMBER: _ClassVar[int]
    split: Split
    cursor: str
    receipt: str
    end_snapshot_id: int
    def __init__(self, split: _Optional[_Union[Split, _Mapping]] = ..., cursor: _Optional[str] = ..., receipt: _Optional[str] = ..., end_snapshot_id: _Optional[int] = ...) -> None: ...

class SubscribeResponse(_message.Message):
    __slots__ = ("cursor", "receipt", "split", "started", "event", "heartbeat", "fragment", "fault", "revoked")
    CURSOR_FIELD_NUMBER: _ClassVar[int]
    RECEIPT_FIELD_NUMBER: _ClassVar[int]
    SPLIT_FIELD_NUMBER: _ClassVar[int]
    STARTED_FIELD_NUMBER: _ClassVar[int]
    EVENT_FIELD_NUMBER: _ClassVar[int]
    HEARTBEAT_FIELD_NUMBER: _ClassVar[int]
    FRAGMENT_FIELD_NUMBER: _ClassVar[int]
    FAULT_FIELD_NUMBER: _ClassVar[int]
    REVOKED_FIELD_NUMBER: _ClassVar[int]
    cursor: str
    receipt: str
    split: Split
    started: Started
    event: _event_pb2.Event
    heartbeat: Heartbeat
    fragment: Fragment
    fault: Fault
    revoked: Revoked
    def __init__(self, cursor: _Optional[str] = ..., receipt: _Optional[str] = ..., split: _Optional[_Union[Split, _Mapping]] = ..., started: _Optional[_Union[Started, _Mapping]] = ..., event: _Optional[_Union[_event_pb2.Event, _Mapping]] = ..., heartbeat: _Optional[_Union[Heartbeat, _Mapping]] = ..., fragment: _Optional[_Union[Fragment, _Mapping]] = ..., fault: _Optional[_Union[Fault, _Mapping]] = ..., revoked: _Optional[_Union[Revoked, _Mapping]] = ...) -> None: ...

class Started(_message.Message):
    __slots__ = ("end_snapshot_id", "heartbeat_interval", "worker", "part")
    END_SNAPSHOT_ID_FIELD_NUMBER: _ClassVar[int]
    HEARTBEAT_INTERVAL_FIELD_NUMBER: _ClassVar[int]
    WORKER_FIELD_NUMBER: _ClassVar[int]
    PART_FIELD_NUMBER: _ClassVar[int]
    end_snapshot_id: int
    heartbeat_interval: _duration_pb2.Duration
    worker: str
    part: Part
    def __init__(self, end_snapshot_id: _Optional[int] = ..., heartbeat_interval: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., worker: _Optional[str] = ..., part: _Optional[_Union[Part, _Mapping]] = ...) -> None: ...

class Heartbeat(_message.Message):
    __slots__ = ("server_time", "resolved")
    SERVER_TIME_FIELD_NUMBER: _ClassVar[int]
    RESOLVED_FIELD_NUMBER: _ClassVar[int]
    server_time: _timestamp_pb2.Timestamp
    resolved: _containers.RepeatedCompositeFieldContainer[Resolved]
    def __init__(self, server_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., resolved: _Optional[_Iterable[_Union[Resolved, _Mapping]]] = ...) -> None: ...

class Resolved(_message.Message):
    __slots__ = ("split", "time")
    SPLIT_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    split: Split
    time: _timestamp_pb2.Timestamp
    def __init__(self, split: _Optional[_Union[Split, _Mapping]] = ..., time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class Fault(_message.Message):
    __slots__ = ("reason", "message", "oldest_snapshot_id")
    REASON_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    OLDEST_SNAPSHOT_ID_FIELD_NUMBER: _ClassVar[int]
    reason: str
    message: str
    oldest_snapshot_id: int
    def __init__(self, reason: _Optional[str] = ..., message: _Optional[str] = ..., oldest_snapshot_id: _Optional[int] = ...) -> None: ...

class Revoked(_message.Message):
    __slots__ = ("shard",)
    SHARD_FIELD_NUMBER: _ClassVar[int]
    shard: int
    def __init__(self, shard: _Optional[int] = ...) -> None: ...

class ReleaseShardRequest(_message.Message):
    __slots__ = ("table", "name", "worker", "shard")
    TABLE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    WORKER_FIELD_NUMBER: _ClassVar[int]
    SHARD_FIELD_NUMBER: _ClassVar[int]
    table: str
    name: str
    worker: str
    shard: int
    def __init__(self, table: _Optional[str] = ..., name: _Optional[str] = ..., worker: _Optional[str] = ..., shard: _Optional[int] = ...) -> None: ...

class ReleaseShardResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Fragment(_message.Message):
    __slots__ = ("data", "last")
    DATA_FIELD_NUMBER: _ClassVar[int]
    LAST_FIELD_NUMBER: _ClassVar[int]
    data: bytes
    last: bool
    def __init__(self, data: _Optional[bytes] = ..., last: bool = ...) -> None: ...

class Subscription(_message.Message):
    __slots__ = ("table", "name", "options", "cursor", "active", "create_time", "acknowledge_time", "lag", "problem", "shard", "shards")
    TABLE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    CURSOR_FIELD_NUMBER: _ClassVar[int]
    ACTIVE_FIELD_NUMBER: _ClassVar[int]
    CREATE_TIME_FIELD_NUMBER: _ClassVar[int]
    ACKNOWLEDGE_TIME_FIELD_NUMBER: _ClassVar[int]
    LAG_FIELD_NUMBER: _ClassVar[int]
    PROBLEM_FIELD_NUMBER: _ClassVar[int]
    SHARD_FIELD_NUMBER: _ClassVar[int]
    SHARDS_FIELD_NUMBER: _ClassVar[int]
    table: str
    name: str
    options: _options_pb2.ReadOptions
    cursor: str
    active: bool
    create_time: _timestamp_pb2.Timestamp
    acknowledge_time: _timestamp_pb2.Timestamp
    lag: Lag
    problem: str
    shard: int
    shards: int
    def __init__(self, table: _Optional[str] = ..., name: _Optional[str] = ..., options: _Optional[_Union[_options_pb2.ReadOptions, _Mapping]] = ..., cursor: _Optional[str] = ..., active: bool = ..., create_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., acknowledge_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., lag: _Optional[_Union[Lag, _Mapping]] = ..., problem: _Optional[str] = ..., shard: _Optional[int] = ..., shards: _Optional[int] = ...) -> None: ...

class Lag(_message.Message):
    __slots__ = ("commits", "age")
    COMMITS_FIELD_NUMBER: _ClassVar[int]
    AGE_FIELD_NUMBER: _ClassVar[int]
    commits: int
    age: _duration_pb2.Duration
    def __init__(self, commits: _Optional[int] = ..., age: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class CreateSubscriptionRequest(_message.Message):
    __slots__ = ("table", "name", "options", "allow_existing", "shards")
    TABLE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    FROM_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    ALLOW_EXISTING_FIELD_NUMBER: _ClassVar[int]
    SHARDS_FIELD_NUMBER: _ClassVar[int]
    table: str
    name: str
    options: _options_pb2.ReadOptions
    allow_existing: bool
    shards: int
    def __init__(self, table: _Optional[str] = ..., name: _Optional[str] = ..., options: _Optional[_Union[_options_pb2.ReadOptions, _Mapping]] = ..., allow_existing: bool = ..., shards: _Optional[int] = ..., **kwargs) -> None: ...

class CreateSubscriptionResponse(_message.Message):
    __slots__ = ("subscription",)
    SUBSCRIPTION_FIELD_NUMBER: _ClassVar[int]
    subscription: Subscription
    def __init__(self, subscription: _Optional[_Union[Subscription, _Mapping]] = ...) -> None: ...

class AcknowledgeRequest(_message.Message):
    __slots__ = ("table", "name", "cursor", "receipt", "shard")
    TABLE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    CURSOR_FIELD_NUMBER: _ClassVar[int]
    RECEIPT_FIELD_NUMBER: _ClassVar[int]
    SHARD_FIELD_NUMBER: _ClassVar[int]
    table: str
    name: str
    cursor: str
    receipt: str
    shard: int
    def __init__(self, table: _Optional[str] = ..., name: _Optional[str] = ..., cursor: _Optional[str] = ..., receipt: _Optional[str] = ..., shard: _Optional[int] = ...) -> None: ...

class AcknowledgeResponse(_message.Message):
    __slots__ = ("cursor",)
    CURSOR_FIELD_NUMBER: _ClassVar[int]
    cursor: str
    def __init__(self, cursor: _Optional[str] = ...) -> None: ...

class ListSubscriptionsRequest(_message.Message):
    __slots__ = ("table", "page_size", "page_token")
    TABLE_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    table: str
    page_size: int
    page_token: str
    def __init__(self, table: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListSubscriptionsResponse(_message.Message):
    __slots__ = ("subscriptions", "next_page_token")
    SUBSCRIPTIONS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    subscriptions: _containers.RepeatedCompositeFieldContainer[Subscription]
    next_page_token: str
    def __init__(self, subscriptions: _Optional[_Iterable[_Union[Subscription, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class SeekSubscriptionRequest(_message.Message):
    __slots__ = ("table", "name", "position")
    TABLE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    table: str
    name: str
    position: _options_pb2.Position
    def __init__(self, table: _Optional[str] = ..., name: _Optional[str] = ..., position: _Optional[_Union[_options_pb2.Position, _Mapping]] = ...) -> None: ...

class SeekSubscriptionResponse(_message.Message):
    __slots__ = ("subscription",)
    SUBSCRIPTION_FIELD_NUMBER: _ClassVar[int]
    subscription: Subscription
    def __init__(self, subscription: _Optional[_Union[Subscription, _Mapping]] = ...) -> None: ...

class DeleteSubscriptionRequest(_message.Message):
    __slots__ = ("table", "name")
    TABLE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    table: str
    name: str
    def __init__(self, table: _Optional[str] = ..., name: _Optional[str] = ...) -> None: ...

class DeleteSubscriptionResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...
