import { t } from "../i18n";

/** Browsers allow a new tab only during the click, so it is opened before its address is known. */
export async function openTab(address: () => Promise<string>): Promise<void> {
  const tab = open();
  if (!tab) throw new Error(t.preview.blocked);
  tab.opener = null;
  tab.document.body.textContent = t.common.loading;
  try {
    tab.location.replace(await address());
  } catch (error) {
    tab.close();
    throw error;
  }
}
