/** Maps each pattern of a bubblewrap or Seatbelt startup error to its remediation. */
export const SYSTEM_SANDBOX_REMEDIATIONS: readonly (readonly [RegExp, string])[] = [
  [
    /bwrap: .*(not permitted|permission|namespace)|user namespaces/i,
    "It needs unprivileged user namespaces. On Ubuntu 24.04 and later, AppArmor restricts them: run " +
    '"sudo apt install bubblewrap apparmor-profiles", copy /usr/share/apparmor/extra-profiles/bwrap-userns-restrict ' +
    'to /etc/apparmor.d, and run "sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict". ' +
    "In a container, allow user namespaces. Under WSL, use version 2.",
  ],
  [/sandbox_apply/, "It cannot start inside another sandbox. Start the requesting chat outside of one."],
];
