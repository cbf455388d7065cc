import { saved } from "../store";
import { en, type Words } from "./en";

export const LANGUAGES = { en: "English", zh: "简体中文", es: "Español" };
type Language = keyof typeof LANGUAGES;

/** Empty follows the browser. A change takes a reload. */
export const chosenLanguage = saved("language");

export const language: Language =
  [chosenLanguage.get(), ...navigator.languages]
    .map((tag) => tag.split("-")[0] ?? "")
    .find((code): code is Language => code in LANGUAGES) ?? "en";

/** The app's own words. They are in place before anything is drawn, so read them only inside functions. */
export let t: Words = en;

export async function loadLanguage(): Promise<void> {
  if (language === "zh") t = (await import("./zh")).zh;
  if (language === "es") t = (await import("./es")).es;
  document.documentElement.lang = language === "zh" ? "zh-Hans" : language;
}
