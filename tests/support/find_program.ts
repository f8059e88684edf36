import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

export function findProgram(...names) {
  const directories = [...Deno.env.get("PATH").split(delimiter), "/usr/sbin"];
  const found = directories.flatMap((directory) => names.map((name) => join(directory, name))).find(existsSync);
  assert.ok(found, `Install ${names[0]}.`);
  return found;
}
