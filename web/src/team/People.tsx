import { useQuery } from "@tanstack/react-query";
import { Users } from "lucide-react";
import { type ReactNode, useState } from "react";
import { api } from "../api/client";
import type { Api } from "../api/types";
import { t } from "../i18n";
import { Item, List, saving } from "../settings/parts";
import { Button, SelectField, TextField } from "../ui/controls";
import { TaskDialog } from "../ui/Dialog";
import { moment } from "../ui/format";
import { Loaded } from "../ui/states";
import { membersQuery } from "./account";

const ROLES = ["viewer", "member", "admin"] as const;

export function People(): ReactNode {
  const [form, open] = useState<{ known?: Api["Colleague"] }>();
  return (
    <Loaded query={useQuery(membersQuery)}>
      {(members) => (
        <>
          <List icon={Users} none={t.people.title} add={t.people.add} onAdd={() => open({})}>
            {members.map((member) => {
              const { email, name, role, signed_in, is_fixed } = member;
              const remove = (): Promise<unknown> =>
                api.DELETE("/organisation/members/{email}", { params: { path: { email } } });
              const facts = [
                name,
                signed_in ? t.people.signedIn(moment(signed_in)) : t.people.invited,
                is_fixed && t.people.fixed,
              ];
              return (
                <Item
                  key={`${email} ${signed_in ?? ""}`}
                  name={email}
                  badge={t.people.roles[role]}
                  detail={facts.filter(Boolean).join(" · ")}
                  remove={is_fixed ? undefined : remove}
                  warning={t.people.removeHint}
                >
                  {!is_fixed && (
                    <Button look="quiet" onClick={() => open({ known: member })}>
                      {t.people.changeRole}
                    </Button>
                  )}
                </Item>
              );
            })}
          </List>
          {form && <RoleDialog known={form.known} onClose={() => open(undefined)} />}
        </>
      )}
    </Loaded>
  );
}

function RoleDialog({ known, onClose }: { known?: Api["Colleague"]; onClose: () => void }): ReactNode {
  const [email, setEmail] = useState(known?.email ?? "");
  const [role, setRole] = useState(known?.role ?? "member");
  const work = (): Promise<void> =>
    saving(api.PUT("/organisation/members/{email}", { params: { path: { email } }, body: { role } }));
  return (
    <TaskDialog
      title={known ? t.common.editNamed(email) : t.people.add}
      verb={t.common.save}
      work={work}
      onClose={onClose}
    >
      {!known && (
        <TextField
          label={t.people.email}
          hint={t.people.emailHint}
          type="email"
          required
          value={email}
          onChange={setEmail}
        />
      )}
      <SelectField
        label={t.people.role}
        hint={t.people.roleHints[role]}
        value={role}
        onChange={setRole}
        options={ROLES.map((role) => [role, t.people.roles[role]] as const)}
      />
    </TaskDialog>
  );
}
