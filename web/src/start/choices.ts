import type { Api } from "../api/types";

/** What the form for a new task holds. Empty text leaves a choice to the server. */
export interface Choices {
  directory: string;
  /** The address of one to clone, in place of working in `directory`, and its branch. */
  repository: string;
  base: string;
  model: string;
  /** `offline`, `plan`, `native`, or `image:` and a name. */
  sandbox: string;
  check: string;
  attempts: string;
  confirm: string;
  maxCost: string;
  worktree: boolean;
  secrets: string[];
}

export const NO_CHOICES: Choices = {
  directory: "",
  repository: "",
  base: "",
  model: "",
  sandbox: "",
  check: "",
  attempts: "1",
  confirm: "",
  maxCost: "",
  worktree: false,
  secrets: [],
};

export function requestFor(choices: Choices): Api["NewConversation"] {
  const { sandbox } = choices;
  const attempts = Number(choices.attempts);
  const settings = {
    "llm.model": choices.model || undefined,
    "verify.command": choices.check.trim() || undefined,
    "forge.base": choices.base || undefined,
    confirm: choices.confirm || undefined,
    max_cost: choices.maxCost ? Number(choices.maxCost) : undefined,
    "sandbox.network": sandbox === "offline" ? false : undefined,
    plan: sandbox === "plan" || undefined,
    workspace: sandbox === "native" ? sandbox : undefined,
    "image.name": /^image:(.*)/.exec(sandbox)?.[1],
  };
  return {
    ...(choices.repository ? { repository: choices.repository } : { directory: choices.directory }),
    attempts,
    worktree: choices.worktree && attempts === 1,
    // An attempt that ended on a question would be compared as it is.
    attended: attempts === 1,
    settings,
    secrets: Object.fromEntries(choices.secrets.map((name) => [name, null])),
  };
}
