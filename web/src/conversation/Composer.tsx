import { useMutation } from "@tanstack/react-query";
import { ArrowUp, Pause, Play, Square, StepForward } from "lucide-react";
import type { ReactNode } from "react";
import { INLINE } from "../api/cache";
import { about, api, isReachable, Refusal } from "../api/client";
import type { Snapshot } from "../api/types";
import { t } from "../i18n";
import { useStore } from "../store";
import { Button, Form, IconButton } from "../ui/controls";
import { Failure } from "../ui/states";
import { announce } from "../ui/toasts";
import { useDraft } from "./draft";
import type { Log } from "./log";
import { MessageBox } from "./MessageBox";

export function Composer({ log, snapshot }: { log: Log; snapshot?: Snapshot }): ReactNode {
  const draft = useDraft(log.id);
  const send = useMutation({ mutationFn: () => draft.send(log.id), meta: INLINE });
  const order = useMutation({
    mutationFn: (verb: "run" | "step" | "pause" | "interrupt") =>
      api.POST(`/conversations/{id}/${verb}`, about(log.id)),
    onSuccess: (_, verb) => {
      if (verb === "pause") announce(t.chat.pausing);
    },
  });
  const isOutdated = useStore(isReachable) && send.error instanceof Refusal && send.error.passes;
  const isRunning = useStore(log.activity) !== "resting";
  const canGoOn =
    snapshot &&
    snapshot.title !== "" &&
    snapshot.questions.length === 0 &&
    !["finished", "running"].includes(snapshot.status);
  return (
    <Form
      className="stack tight"
      onSubmit={() => {
        if (!draft.isEmpty && !send.isPending) send.mutate();
      }}
    >
      <Failure error={isOutdated ? null : send.error} />
      <MessageBox draft={draft} label={t.chat.message} placeholder={isRunning ? t.chat.steer : t.chat.followUp}>
        {isRunning ? (
          <>
            <Button look="quiet" icon={Pause} onClick={() => order.mutate("pause")}>
              {t.chat.pause}
            </Button>
            <Button look="quiet" icon={Square} onClick={() => order.mutate("interrupt")}>
              {t.chat.stop}
            </Button>
          </>
        ) : (
          canGoOn && (
            <>
              <Button look="quiet" icon={StepForward} disabled={order.isPending} onClick={() => order.mutate("step")}>
                {t.chat.step}
              </Button>
              <Button look="quiet" icon={Play} disabled={order.isPending} onClick={() => order.mutate("run")}>
                {t.chat.resume}
              </Button>
            </>
          )
        )}
        <IconButton
          type="submit"
          look="primary"
          icon={ArrowUp}
          label={t.chat.send}
          disabled={draft.isEmpty}
          isBusy={send.isPending}
        />
      </MessageBox>
    </Form>
  );
}
