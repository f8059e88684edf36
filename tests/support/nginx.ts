import assert from "node:assert/strict";
import { join } from "node:path";
import { findProgram } from "./find_program.ts";
import { waitUntil } from "./timeouts.ts";

export function findFreePort() {
  using probe = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  return probe.addr.port;
}

/** nginx on loopback in front of a test's server, with a certificate of its own and the settings of docs/dashboard.md. */
export async function startTlsProxy(sandbox, server) {
  const [key, certificate, settings] = ["key.pem", "certificate.pem", "nginx.conf"].map((name) =>
    join(sandbox.root, name)
  );
  const options = { cwd: sandbox.root, clearEnv: true, env: sandbox.env };
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=127.0.0.1 " +
    "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
  const args = [...request.split(" "), "-keyout", key, "-out", certificate];
  assert.ok((await new Deno.Command(findProgram("openssl"), { ...options, args }).output()).success);

  const port = findFreePort();
  Deno.writeTextFileSync(
    settings,
    `daemon off; master_process off; pid nginx.pid; events {}
    http {
      access_log off;
      ${["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((kind) => `${kind}_temp_path ${kind};`).join(" ")}
      server {
        listen 127.0.0.1:${port} ssl;
        ssl_certificate ${certificate};
        ssl_certificate_key ${key};
        location / {
          proxy_pass ${server.url};
          proxy_set_header Host $http_host;
          proxy_set_header X-Forwarded-Proto $scheme;
        }
      }
    }`,
  );
  const nginx = new Deno.Command(findProgram("nginx"), {
    ...options,
    args: ["-p", sandbox.root, "-c", settings, "-e", "stderr"],
  }).spawn();
  sandbox.defer(() => nginx[Symbol.asyncDispose]());
  const isListening = () =>
    Deno.connect({ hostname: "127.0.0.1", port }).then((socket) => socket.close() ?? true, () => false);
  await waitUntil(isListening, "nginx to listen");
  return { url: `https://127.0.0.1:${port}`, certificate };
}
