import { useMutation, useQuery } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import { Redirect } from "wouter";
import { INLINE } from "../api/cache";
import { api, data } from "../api/client";
import { token, tokenIn } from "../api/token";
import { t } from "../i18n";
import logo from "../logo.svg";
import { finishSignIn, leaveToSignIn } from "../team/signIn";
import { Button, Form, TextField } from "../ui/controls";
import { Failure, Loaded, Loading } from "../ui/states";
import { useTitle } from "../ui/useTitle";

/** A code holds once, however often the page is drawn. */
let finishing: Promise<string> | undefined;

export function SignIn({ error = null }: { error?: Error | null }): ReactNode {
  const door = useQuery({ queryKey: ["door"], queryFn: () => data(api.GET("/sign-in")) });
  const leave = useMutation({ mutationFn: () => leaveToSignIn(), meta: INLINE });
  useTitle(t.signIn.verb);
  return (
    <main className="sign-in">
      <div className="stack sheet">
        <img src={logo} alt="" width={40} height={40} />
        <h1>{t.signIn.title}</h1>
        <Loaded query={door}>
          {({ provider }) =>
            provider ? (
              <>
                <p className="muted">{t.signIn.through(provider)}</p>
                <Failure error={leave.error ?? error} />
                <Button look="primary" autoFocus isBusy={leave.isPending} onClick={() => leave.mutate()}>
                  {t.signIn.verb}
                </Button>
              </>
            ) : (
              <TokenForm />
            )
          }
        </Loaded>
      </div>
    </main>
  );
}

/** Where the browser comes back from the provider. */
export function SignedIn(): ReactNode {
  const { data: page, error } = useQuery({
    queryKey: ["signed-in"],
    queryFn: () => (finishing ??= finishSignIn()),
    retry: false,
  });
  if (error) return <SignIn error={error} />;
  return page ? <Redirect to={page} replace /> : <Loading />;
}

function TokenForm(): ReactNode {
  const [text, setText] = useState("");
  const signIn = useMutation({ mutationFn: () => admit(tokenIn(text)), meta: INLINE });
  return (
    <Form onSubmit={signIn.mutate}>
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
