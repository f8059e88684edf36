const CSP_SELF = ["'self'"];
const CSP_NONE = ["'none'"];

/** The options of Hono's `secureHeaders` for every HTML page. */
export const SECURITY_HEADERS = {
  contentSecurityPolicy: {
    defaultSrc: CSP_NONE,
    scriptSrc: CSP_SELF,
    styleSrc: CSP_SELF,
    imgSrc: CSP_SELF,
    connectSrc: CSP_SELF,
    formAction: CSP_SELF,
    baseUri: CSP_NONE,
    frameAncestors: CSP_NONE,
  },
  referrerPolicy: "same-origin",
  xFrameOptions: "DENY",
  // HSTS affects the whole domain, so it is left to the domain's operator.
  strictTransportSecurity: false,
};
