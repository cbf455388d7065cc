import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { Columns3, Trophy } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Link } from "wouter";
import { refresh } from "../api/cache";
import { about, api, data } from "../api/client";
import { attemptsQuery, diffQuery } from "../api/queries";
import type { Api } from "../api/types";
import type { PanelProps } from "../conversation/panel";
import { ChangedTests, TestCounts, Verdict } from "../conversation/Tests";
import { t } from "../i18n";
import { FileChanges, Tally, usePatch } from "../text/Diff";
import { Button } from "../ui/controls";
import { TaskDialog } from "../ui/Dialog";
import { dollars } from "../ui/format";
import { Empty, Failure, Loaded, Notice } from "../ui/states";
import { Status } from "../ui/Status";
import { announce } from "../ui/toasts";
import "./timeline.css";

export default function Attempts({ snapshot }: PanelProps): ReactNode {
  return (
    <Loaded query={useQuery(attemptsQuery(snapshot.id))}>
      {({ items, is_open, choice, problems }) =>
        items.length === 0 ? (
          <Empty icon={Columns3} title={t.attempts.none} />
        ) : (
          <div className="panel-body stack">
            <Notice>{is_open ? t.attempts.open : (choice?.reason ?? t.attempts.yourChoice)}</Notice>
            {problems.length > 0 && <Notice tone="caution">{[t.attempts.problems, ...problems].join("\n")}</Notice>}
            <div className="attempts">
              {items.map((attempt, index) => (
                <Attempt
                  key={attempt.conversation.id}
                  attempt={attempt}
                  number={index + 1}
                  hasWon={choice?.attempts[choice.winner ?? -1] === attempt.conversation.id}
                />
              ))}
            </div>
          </div>
        )
      }
    </Loaded>
  );
}

function Attempt({
  attempt: { conversation, verification },
  number,
  hasWon,
}: {
  attempt: Api["Attempt"];
  number: number;
  hasWon: boolean;
}): ReactNode {
  const { id, steps, activity, copy_of } = conversation;
  const [isApplying, setApplying] = useState(false);
  const diff = useQuery({
    ...diffQuery(id),
    queryKey: ["attempt", id, steps, activity],
    enabled: steps > 0,
    placeholderData: keepPreviousData,
  });
  const files = usePatch(diff.data?.patch);
  const apply = async (): Promise<void> => {
    const { conflicts, warnings } = await data(api.POST("/conversations/{id}/apply", about(id)));
    if (conflicts.length > 0) throw new Error([t.attempts.conflicts, ...conflicts].join("\n"));
    announce([t.attempts.delivered, ...warnings].join("\n"), warnings.length > 0 ? "caution" : "good");
    await refresh("work");
  };
  return (
    <article className={`attempt stack ${hasWon ? "won" : ""}`} aria-label={t.attempts.numbered(number)}>
      <div className="row">
        <h2 className="grows">
          <Link href={`/c/${id}`}>{t.attempts.numbered(number)}</Link>
        </h2>
        {hasWon && (
          <span className="badge good">
            <Trophy />
            {t.attempts.winner}
          </span>
        )}
        {copy_of ? (
          <Button disabled={activity !== "resting" || files.length === 0} onClick={() => setApplying(true)}>
            {t.attempts.apply}
          </Button>
        ) : (
          <span className="badge good">{t.attempts.applied}</span>
        )}
      </div>
      <dl className="pairs">
        <dt>{t.attempts.status}</dt>
        <dd>
          <Status of={conversation} />
        </dd>
        <dt>{t.tests.check}</dt>
        <dd>
          {verification ? (
            <>
              <Verdict check={verification} /> {verification.tests && <TestCounts report={verification.tests} />}
            </>
          ) : (
            "–"
          )}
        </dd>
        <dt>{t.views.cost}</dt>
        <dd>{dollars(conversation.cost)}</dd>
        <dt>{t.cost.steps}</dt>
        <dd>{steps}</dd>
        <dt>{t.models.model}</dt>
        <dd className="clipped">{conversation.model.name}</dd>
        <dt>{t.views.changes}</dt>
        <dd>
          {t.changes.files(files.length)} <Tally of={files} />
        </dd>
      </dl>
      {verification && <ChangedTests check={verification} />}
      <Failure error={diff.error} />
      <FileChanges files={files} />
      {isApplying && (
        <TaskDialog
          title={t.attempts.applyTitle(number)}
          verb={t.attempts.apply}
          work={apply}
          onClose={() => setApplying(false)}
        >
          <p>{t.attempts.applyHint(copy_of ?? "")}</p>
        </TaskDialog>
      )}
    </article>
  );
}
