import { useQuery } from "@tanstack/react-query";
import { Lock, Users } from "lucide-react";
import { type ReactNode, useState } from "react";
import { refresh } from "../api/cache";
import { about, api } from "../api/client";
import type { Api } from "../api/types";
import { t } from "../i18n";
import { Button, Checkbox } from "../ui/controls";
import { TaskDialog } from "../ui/Dialog";
import { Loaded } from "../ui/states";
import { membersQuery, useSharing } from "./account";

/** Only on a team's server. */
export function ShareButton({ id }: { id: string }): ReactNode {
  const [isOpen, setOpen] = useState(false);
  const sharing = useSharing(id);
  if (!sharing) return null;
  const isShared = sharing.readers.everybody === true || Boolean(sharing.readers.people?.length);
  const label = isShared ? t.sharing.shared : t.sharing.verb;
  return (
    <>
      <Button icon={isShared ? Users : Lock} title={label} aria-label={label} onClick={() => setOpen(true)}>
        <span className="wide-only">{label}</span>
      </Button>
      {isOpen && <ShareDialog id={id} sharing={sharing} onClose={() => setOpen(false)} />}
    </>
  );
}

function ShareDialog({ id, sharing, onClose }: { id: string; sharing: Api["Shared"]; onClose: () => void }): ReactNode {
  const [everybody, setEverybody] = useState(sharing.readers.everybody ?? false);
  const [people, setPeople] = useState(sharing.readers.people ?? []);
  const members = useQuery(membersQuery);
  const work = async (): Promise<void> => {
    await api.PUT("/conversations/{id}/sharing", { ...about(id), body: { everybody, people } });
    await refresh("sharing", id);
  };
  return (
    <TaskDialog title={t.sharing.verb} verb={t.common.save} work={work} onClose={onClose}>
      <p>{t.sharing.hint}</p>
      <div className="stack tight">
        <Checkbox label={t.sharing.everybody} checked={everybody} onChange={setEverybody} />
        <Loaded query={members}>
          {(members) =>
            [...new Set(members.filter((it) => it.signed_in && it.email !== sharing.owner).map((it) => it.email))].map(
              (email) => (
                <Checkbox
                  key={email}
                  label={email}
                  disabled={everybody}
                  checked={everybody || people.includes(email)}
                  onChange={(is) => setPeople(is ? [...people, email] : people.filter((it) => it !== email))}
                />
              ),
            )
          }
        </Loaded>
      </div>
    </TaskDialog>
  );
}
