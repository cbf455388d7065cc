import { refresh } from "../api/cache";
import { about, api, data } from "../api/client";
import type { Api } from "../api/types";
import { t } from "../i18n";
import { announce } from "../ui/toasts";

export async function rewind(id: string, body: Api["RewindOrder"]): Promise<void> {
  const report = await data(api.POST("/conversations/{id}/rewind", { ...about(id), body }));
  announce(
    [t.timeline.restored(report.files_changed), ...report.left_out].join(" "),
    report.left_out.length > 0 ? "caution" : "good",
  );
  if (report.warnings.length > 0) announce(report.warnings.join("\n"), "caution");
  void refresh("work", id);
}
