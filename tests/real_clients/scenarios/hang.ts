// Never ends, and neither does its child, which holds the output open.
await new Deno.Command("sleep", { args: ["600"] }).spawn().status;
