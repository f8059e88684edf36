/** The result of one check. A failure means that mail delivery is broken; a warning, that a feature is degraded. */
export interface Diagnostic {
  readonly level: "ok" | "warning" | "failure";
  readonly text: string;
}

export function createOkDiagnostic(text: string): Diagnostic {
  return { level: "ok", text };
}

export function createWarningDiagnostic(text: string): Diagnostic {
  return { level: "warning", text };
}

export function createFailureDiagnostic(text: string): Diagnostic {
  return { level: "failure", text };
}
