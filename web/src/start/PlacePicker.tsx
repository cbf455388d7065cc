import { useQuery } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import { forgesQuery } from "../api/queries";
import { t } from "../i18n";
import { Segments } from "../ui/controls";
import { Dialog } from "../ui/Dialog";
import type { Choices } from "./choices";
import { FolderPicker } from "./FolderPicker";
import { RepositoryPicker } from "./RepositoryPicker";

interface Props {
  roots: string[];
  choices: Choices;
  onPick: (change: Partial<Choices>) => void;
  onClose: () => void;
}

/** Where a task works: in a folder of the server's, or in a new clone of a forge's repository. */
export function PlacePicker({ roots, choices, onPick, onClose }: Props): ReactNode {
  const forges = useQuery(forgesQuery).data?.items.map(({ url }) => url) ?? [];
  const [kind, setKind] = useState(choices.repository ? "repository" : "folder");
  const pick = (change: Partial<Choices>): void => {
    onPick(change);
    onClose();
  };
  return (
    <Dialog title={t.start.pickFolder} onClose={onClose}>
      <div className="stack">
        {forges.length > 0 && (
          <div>
            <Segments
              label={t.start.pickFolder}
              value={kind}
              onChange={setKind}
              options={[
                ["folder", t.start.folder],
                ["repository", t.forges.repository],
              ]}
            />
          </div>
        )}
        {kind === "repository" && forges.length > 0 ? (
          <RepositoryPicker
            forges={forges}
            onPick={(repository, base) => pick({ repository, base })}
            onClose={onClose}
          />
        ) : (
          <FolderPicker
            roots={roots}
            start={choices.directory}
            onPick={(directory) => pick({ directory, repository: "", base: "" })}
            onClose={onClose}
          />
        )}
      </div>
    </Dialog>
  );
}
