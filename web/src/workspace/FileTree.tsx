import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { ChevronRight, File, Link2 } from "lucide-react";
import { type ReactNode, useState } from "react";
import { directoryQuery } from "../api/queries";
import type { Api } from "../api/types";
import { t } from "../i18n";
import { useStore } from "../store";
import { Button } from "../ui/controls";
import { revealed } from "../ui/format";
import { Loaded } from "../ui/states";
import { edits } from "./edits";

const AT_ONCE = 300;

interface Props {
  id: string;
  step?: number;
  path?: string;
  chosen?: string;
  onChoose: (path: string) => void;
}

/** A folder is read when it is opened. */
export function FileTree({ path = "", ...rest }: Props): ReactNode {
  const listing = useQuery({ ...directoryQuery(rest.id, path, rest.step), placeholderData: keepPreviousData });
  const [most, setMost] = useState(AT_ONCE);
  const isFolder = (entry: Api["Entry"]): number => Number(entry.kind === "directory");
  return (
    <Loaded query={listing}>
      {({ entries, total }) => (
        <ul className="tree">
          {entries
            .filter(({ name }) => name !== ".git")
            .sort((a, b) => isFolder(b) - isFolder(a))
            .slice(0, most)
            .map((entry) => (
              <Node key={entry.name} entry={entry} path={path ? `${path}/${entry.name}` : entry.name} {...rest} />
            ))}
          {total === 0 && <li className="aside">{t.files.emptyFolder}</li>}
          {entries.length > most ? (
            <li>
              <Button look="quiet" onClick={() => setMost(most + AT_ONCE)}>
                {t.common.more}
              </Button>
            </li>
          ) : (
            total > entries.length && <li className="aside">{t.files.unlisted(total - entries.length)}</li>
          )}
        </ul>
      )}
    </Loaded>
  );
}

function Node({
  entry: { name, kind, target },
  path,
  ...rest
}: Props & { entry: Api["Entry"]; path: string }): ReactNode {
  const [isOpen, setOpen] = useState(() => rest.chosen?.startsWith(`${path}/`) ?? false);
  const isUnsaved =
    useStore(edits).some((edit) => edit.id === rest.id && `${edit.path}/`.startsWith(`${path}/`)) &&
    rest.step === undefined;
  const label = (
    <>
      <span className="clipped">{revealed(name)}</span>
      {isUnsaved && <span className="dot" role="img" aria-label={t.files.unsaved} />}
    </>
  );
  return kind === "directory" ? (
    <li>
      <button type="button" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
        <ChevronRight className="chevron" />
        {label}
      </button>
      {isOpen && <FileTree path={path} {...rest} />}
    </li>
  ) : (
    <li>
      <button
        type="button"
        title={target ? `→ ${target}` : name}
        aria-current={path === rest.chosen}
        onClick={() => rest.onChoose(path)}
      >
        {kind === "link" ? <Link2 /> : <File />}
        {label}
      </button>
    </li>
  );
}
