import { keepPreviousData, useMutation, useQuery } from "@tanstack/react-query";
import { ArrowLeft, Download, FileX } from "lucide-react";
import { lazy, type ReactNode } from "react";
import { cache, INLINE } from "../api/cache";
import { bytes, Refusal } from "../api/client";
import { t } from "../i18n";
import { useStore } from "../store";
import { Button, IconButton } from "../ui/controls";
import { download } from "../ui/files";
import { baseName, revealed } from "../ui/format";
import { Boundary, Empty, Failure, Loaded, Notice } from "../ui/states";
import { type Edit, edits, setEdit } from "./edits";
import { read, type Reading } from "./read";

const CodeEditor = lazy(() => import("./CodeEditor"));

export function FileView({
  id,
  path,
  step,
  onBack,
}: {
  id: string;
  path: string;
  step?: number;
  onBack: () => void;
}): ReactNode {
  const queryKey = ["work", id, "file", path, step];
  const file = useQuery({
    queryKey,
    queryFn: ({ signal }) => read(id, path, step, signal),
    placeholderData: keepPreviousData,
  });
  const findEdit = (all: Edit[]): Edit | undefined =>
    all.find((it) => it.id === id && it.path === path && step === undefined);
  const edit = findEdit(useStore(edits));
  const save = useMutation({
    meta: INLINE,
    /** Returns false if the file has changed since the edit began. */
    mutationFn: async ({ edit, overwrites }: { edit: Edit; overwrites?: boolean }) => {
      const now = overwrites ? undefined : await read(id, path).catch(unlessGone);
      if (now && (now.type !== "text" || now.text !== edit.base)) return false;
      await bytes(id, "file", { path }, { method: "PUT", body: new TextEncoder().encode(edit.text) });
      await cache.cancelQueries({ queryKey });
      cache.setQueryData<Reading>(queryKey, { type: "text", text: edit.text });
      setEdit(id, path, { base: edit.text, text: findEdit(edits.get())?.text ?? edit.text });
      return true;
    },
  });
  const fetchWhole = useMutation({
    mutationFn: async () => download(await (await bytes(id, "file", { path, step })).blob(), baseName(path)),
  });
  const discard = (): void => {
    setEdit(id, path);
    save.reset();
    void file.refetch();
  };
  const saveEdit = (): void => {
    if (edit) save.mutate({ edit });
  };
  const stored = file.data?.type === "text" && !file.isError ? file.data.text : undefined;
  const text = edit?.text ?? stored;

  return (
    <>
      <div className="toolbar">
        <span className="explorer-back">
          <IconButton icon={ArrowLeft} label={t.files.back} onClick={onBack} />
        </span>
        <span className="mono clipped grows">{revealed(path)}</span>
        {edit && (
          <Button look="quiet" onClick={discard}>
            {t.files.discard}
          </Button>
        )}
        {edit && (
          <Button look="primary" isBusy={save.isPending} onClick={saveEdit}>
            {t.common.save}
          </Button>
        )}
        <IconButton
          icon={Download}
          label={t.files.download}
          isBusy={fetchWhole.isPending}
          onClick={() => fetchWhole.mutate()}
        />
      </div>
      <Failure error={save.error} />
      {edit && save.data === false && (
        <Notice
          tone="caution"
          action={<Button onClick={() => save.mutate({ edit, overwrites: true })}>{t.files.overwrite}</Button>}
        >
          {t.files.conflict}
        </Notice>
      )}
      {text !== undefined ? (
        <Boundary>
          <CodeEditor
            path={path}
            text={text}
            onSave={saveEdit}
            onChange={
              step === undefined
                ? (changed) => setEdit(id, path, { base: edit?.base ?? text, text: changed })
                : undefined
            }
          />
        </Boundary>
      ) : step !== undefined && file.error instanceof Refusal && file.error.code === "not_found" ? (
        <Empty icon={FileX} title={t.files.notThen} />
      ) : (
        <Loaded query={file}>
          {(found) =>
            found.type === "image" ? (
              <div className="panel-body">
                <img src={found.source} alt={path} />
              </div>
            ) : (
              <Empty icon={FileX} title={found.type === "large" ? t.files.large : t.files.binary} />
            )
          }
        </Loaded>
      )}
    </>
  );
}

/** A file that has been deleted has changed too. */
function unlessGone(error: unknown): Reading {
  if (error instanceof Refusal && error.code === "not_found") return { type: "binary" };
  throw error;
}
