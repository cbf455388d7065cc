import { FileQuestion } from "lucide-react";
import { lazy, type ReactNode, useState } from "react";
import { Link, Route, Switch, useLocation } from "wouter";
import { isReachable } from "../api/client";
import { token } from "../api/token";
import { Conversation } from "../conversation/Conversation";
import { t } from "../i18n";
import { Start } from "../start/Start";
import { useStore } from "../store";
import { RETURN } from "../team/signIn";
import { Spinner } from "../ui/controls";
import { Dialog } from "../ui/Dialog";
import { Boundary, Empty } from "../ui/states";
import "../ui/theme";
import { Toaster } from "../ui/Toaster";
import "./shell.css";
import { Sidebar } from "./Sidebar";
import { SignedIn, SignIn } from "./SignIn";
import { OpenMenu, TopBar } from "./TopBar";

const Settings = lazy(() => import("../settings/Settings"));
const Organisation = lazy(() => import("../team/Organisation"));

export function App(): ReactNode {
  const [isMenuOpen, setMenuOpen] = useState(false);
  const [place] = useLocation();
  const isOnline = useStore(isReachable);
  const hasToken = Boolean(useStore(token));
  if (place === RETURN) return <SignedIn />;
  if (!hasToken) return <SignIn />;
  return (
    <div className="app">
      <a className="skip" href="#main">
        {t.shell.skip}
      </a>
      <Sidebar />
      {isMenuOpen && (
        <Dialog title={t.shell.conversations} className="drawer" onClose={() => setMenuOpen(false)}>
          <Sidebar onLeave={() => setMenuOpen(false)} />
        </Dialog>
      )}
      <main id="main" tabIndex={-1}>
        <div role="status">
          {!isOnline && (
            <div className="banner">
              <Spinner />
              {t.shell.reconnecting}
            </div>
          )}
        </div>
        <OpenMenu value={() => setMenuOpen(true)}>
          <Boundary key={place.split("/", 3).join("/")}>
            <Switch>
              <Route path="/">
                <Start />
              </Route>
              <Route<{ id: string; view?: string; step?: string }> path="/c/:id/:view?/:step?">
                {({ id, view, step }) => <Conversation key={id} id={id} view={view} step={step} />}
              </Route>
              <Route path="/settings/:section?">{({ section }) => <Settings section={section} />}</Route>
              <Route path="/organisation/:section?">{({ section }) => <Organisation section={section} />}</Route>
              <Route>
                <TopBar />
                <Empty icon={FileQuestion} title={t.shell.noPage}>
                  <Link href="/">{t.shell.newTask}</Link>
                </Empty>
              </Route>
            </Switch>
          </Boundary>
        </OpenMenu>
      </main>
      <Toaster />
    </div>
  );
}
