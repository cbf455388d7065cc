import type { ReactNode } from "react";
import type { Api } from "../api/types";
import { t } from "../i18n";
import { Code } from "../text/Code";
import { Notice } from "../ui/states";

export function TestCounts({ report }: { report: Api["TestReport"] }): ReactNode {
  const { passed = 0, failed = 0, skipped = 0 } = report;
  return (
    <>
      {failed > 0 && <span className="badge bad">{t.tests.failed(failed)}</span>}
      {passed > 0 && <span className="badge good">{t.tests.passed(passed)}</span>}
      {skipped > 0 && <span className="badge">{t.tests.skipped(skipped)}</span>}
    </>
  );
}

export function TestFailures({ failures }: { failures: Api["TestFailure"][] }): ReactNode {
  return failures.map(({ name, place, message, trace }, index) => (
    <div key={index} className="test-failure">
      <p>
        <strong>{name}</strong> <small>{place}</small>
      </p>
      <Code text={[message, trace].filter(Boolean).join("\n")} />
    </div>
  ));
}

export function hasPassed(check: Api["Verification"]): boolean {
  return check.exit_code === 0 && !check.timed_out;
}

export function Verdict({ check }: { check: Api["Verification"] }): ReactNode {
  return hasPassed(check) ? (
    <span className="badge good">{t.tests.checkPassed}</span>
  ) : (
    <span className="badge bad">{check.timed_out ? t.tests.timedOut : t.tests.checkFailed}</span>
  );
}

/** An agent can pass a check by weakening it. */
export function ChangedTests({ check }: { check: Api["Verification"] }): ReactNode {
  const paths = check.changed_tests?.map(({ path }) => path) ?? [];
  return paths.length > 0 && <Notice tone="caution">{t.tests.changed(paths.join(", "))}</Notice>;
}
