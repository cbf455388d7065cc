import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { CornerLeftUp, Folder, FolderGit2, HardDrive } from "lucide-react";
import { type ReactNode, useState } from "react";
import { api, data, Refusal } from "../api/client";
import { t } from "../i18n";
import { Button, Form, TextField } from "../ui/controls";
import { baseName } from "../ui/format";
import { Loaded, Notice } from "../ui/states";
import { useSettled } from "../ui/useSettled";

interface Props {
  roots: string[];
  start: string;
  onPick: (directory: string) => void;
  onClose: () => void;
}

export function FolderPicker({ roots, start, onPick, onClose }: Props): ReactNode {
  const [path, setPath] = useState(start);
  const directory = useSettled(path, 100);
  const folders = useQuery({
    queryKey: ["folders", directory],
    queryFn: () => data(api.GET("/folders", { params: { query: { directory } } })),
    placeholderData: keepPreviousData,
  });
  const isNew = folders.error instanceof Refusal && folders.error.code === "not_found";
  return (
    <Form onSubmit={() => onPick(path.trim() || start)}>
      <TextField label={t.start.path} className="mono" value={path} onChange={setPath} />
      <div className="folders">
        {isNew ? (
          <Notice>{t.start.newFolder}</Notice>
        ) : (
          <Loaded query={folders}>
            {({ here, parent, items }) => (
              <>
                {parent ? (
                  <Button look="quiet" icon={CornerLeftUp} onClick={() => setPath(parent)}>
                    {t.start.up}
                  </Button>
                ) : (
                  roots
                    .filter((root) => root !== here.path)
                    .map((root) => (
                      <Button key={root} look="quiet" icon={HardDrive} onClick={() => setPath(root)}>
                        {root}
                      </Button>
                    ))
                )}
                {items.map(({ path, is_repository }) => (
                  <Button
                    key={path}
                    look="quiet"
                    icon={is_repository ? FolderGit2 : Folder}
                    onClick={() => setPath(path)}
                  >
                    <span className="clipped">{baseName(path)}</span>
                    {is_repository && <span className="badge">git</span>}
                  </Button>
                ))}
                {items.length === 0 && <p className="aside">{t.start.noFolders}</p>}
              </>
            )}
          </Loaded>
        )}
      </div>
      <div className="row end">
        <Button onClick={onClose}>{t.common.cancel}</Button>
        <Button type="submit" look="primary" disabled={folders.isError && !isNew}>
          {t.start.useFolder}
        </Button>
      </div>
    </Form>
  );
}
