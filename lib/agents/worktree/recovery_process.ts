/** A detached process that outlives a killed merge, and rolls it back. Its stdin closes when its parent exits. */
import { lockCheckout } from "./checkout_lock.ts";

if (import.meta.main) {
  const [stateDirectory, checkoutRoot] = Deno.args;
  await new Response(Deno.stdin.readable).bytes();
  using _lock = await lockCheckout({ stateDirectory, checkoutRoot, env: Deno.env.toObject() }, "exclusive");
}
