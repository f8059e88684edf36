/** A stable, machine-readable identifier for the cause of an error. */
export type ErrorCode =
  | CallErrorCode
  | ChatErrorCode
  | MessageErrorCode
  | RequestErrorCode
  | DataErrorCode
  | StoreErrorCode
  | BackupErrorCode
  | NetworkErrorCode
  | SetupErrorCode
  | AskErrorCode;

/** Codes that any call can fail with. */
type CallErrorCode =
  | "bad_arguments"
  | "cancelled"
  | "forbidden"
  | "internal"
  | "not_found"
  | "outcome_unknown"
  | "overloaded"
  | "timeout"
  | "too_large"
  | "unknown_command"
  | "unknown_operation"
  | "unknown_option"
  | "usage";

type ChatErrorCode =
  | "bad_name"
  | "chat_required"
  | "mail_waiting"
  | "name_in_use"
  | "name_reserved"
  | "name_taken"
  | "not_holder"
  | "not_registered"
  | "project_required"
  | "replaced"
  | "unknown_chat"
  | "unknown_group"
  | "unknown_project"
  | "wake_failed";

type MessageErrorCode =
  | "bad_cursor"
  | "invalid_text"
  | "key_reused"
  | "no_recipients"
  | "pruned"
  | "unknown_message";

type RequestErrorCode =
  | "agent_refused"
  | "bad_status"
  | "claimed"
  | "held"
  | "no_groups"
  | "request_changed"
  | "request_closed";

type DataErrorCode =
  | "bad_query"
  | "forbidden_path"
  | "git_failed"
  | "invalid_json"
  | "invalid_packing"
  | "invalid_table"
  | "merge_conflict"
  | "no_changes"
  | "no_process"
  | "no_transcript"
  | "not_a_file"
  | "not_text"
  | "not_utf8"
  | "query_timeout"
  | "too_deep"
  | "unknown_document"
  | "unknown_file"
  | "unreadable"
  | "unsafe_number";

type StoreErrorCode =
  | "busy"
  | "cannot_open"
  | "damaged"
  | "disk_full"
  | "format_changed"
  | "mailbox_gone"
  | "memory"
  | "newer_format"
  | "not_a_mailbox"
  | "old_runtime"
  | "older_format"
  | "store_failed"
  | "value_too_large"
  | "volatile_store";

type BackupErrorCode =
  | "bad_export"
  | "file_exists"
  | "import_replaced"
  | "importing"
  | "not_empty"
  | "write_failed";

type NetworkErrorCode =
  | "bad_json"
  | "bad_media_type"
  | "bad_remote"
  | "bad_token"
  | "cannot_listen"
  | "insecure"
  | "name_has_mail"
  | "no_token"
  | "over_quota"
  | "rate_limited"
  | "request_too_large"
  | "session_closed"
  | "stopping"
  | "token_exists"
  | "unauthorized"
  | "unknown_token"
  | "unreachable";

type SetupErrorCode =
  | "bad_settings"
  | "no_clients"
  | "no_home"
  | "round_trip"
  | "server_failed";

type AskErrorCode =
  | "api_error"
  | "api_unreachable"
  | "bad_api_key"
  | "context_full"
  | "max_tokens"
  | "max_turns"
  | "model_refused"
  | "no_answer"
  | "no_api_key"
  | "unknown_model";
