import { join } from "node:path";
import { navigateToPage, waitForLiveConnection } from "./browser.ts";

export const DESKTOP = { width: 1280, height: 900 };
const PHONE = { width: 390, height: 800 };
const VARIANTS = {
  light: ["light", DESKTOP],
  dark: ["dark", DESKTOP],
  "phone-dark": ["dark", PHONE],
  phone: ["light", PHONE],
};

/** Saves `VARIANT-NAME.png` in `directory` for each variant and each entry of `addressesByName`. */
export async function capturePages(page, directory, addressesByName, options) {
  for (const [name, address] of Object.entries(addressesByName)) {
    await navigateToPage(page, address);
    await waitForLiveConnection(page);
    for (const [variant, [colorScheme, viewport]] of Object.entries(VARIANTS)) {
      await page.emulateMedia({ colorScheme });
      await page.setViewportSize(viewport);
      await page.screenshot({ path: join(directory, `${variant}-${name}.png`), ...options });
    }
  }
}
