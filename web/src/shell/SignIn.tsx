import { useMutation } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import { INLINE } from "../api/cache";
import { token, tokenIn } from "../api/token";
import { t } from "../i18n";
import logo from "../logo.svg";
import { Button, Form, TextField } from "../ui/controls";
import { Failure } from "../ui/states";
import { useTitle } from "../ui/useTitle";

export function SignIn(): ReactNode {
  const [text, setText] = useState("");
  const signIn = useMutation({ mutationFn: () => admit(tokenIn(text)), meta: INLINE });
  useTitle(t.signIn.verb);
  return (
    <main className="sign-in">
      <Form className="stack sheet" onSubmit={signIn.mutate}>
        <img src={logo} alt="" width={40} height={40} />
        <h1>{t.signIn.title}</h1>
        <TextField
          label={t.signIn.token}
          hint={t.signIn.hint}
          type="password"
          required
          autoFocus
          value={text}
          onChange={setText}
        />
        <Failure error={signIn.error} />
        <Button type="submit" look="primary" isBusy={signIn.isPending}>
          {t.signIn.verb}
        </Button>
      </Form>
    </main>
  );
}

async function admit(given: string): Promise<void> {
  if (/[^ -~]/.test(given)) throw new Error(t.signIn.wrong);
  const answer = await fetch("/api/v1/server", { headers: { Authorization: `Bearer ${given}` } }).catch(
    () => undefined,
  );
  if (!answer?.ok) throw new Error(answer?.status === 401 ? t.signIn.wrong : t.shell.unreachable);
  token.set(given);
}
