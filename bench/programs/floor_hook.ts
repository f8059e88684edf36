// The baseline for a hook: bare Deno that opens KV and reads one key.
const kv = await Deno.openKv(`${Deno.env.get("HOME")}/floor.kv`);
await kv.get(["unread"]);
Deno.exit(0);
