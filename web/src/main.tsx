import { QueryClientProvider } from "@tanstack/react-query";
import { setNonce } from "get-nonce";
import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { cache } from "./api/cache";
import { loadLanguage } from "./i18n";
import { App } from "./shell/App";
import "./ui/base.css";
import "./ui/controls.css";
import { nonce } from "./ui/nonce";

setNonce(nonce);
void loadLanguage().then(() => {
  createRoot(document.getElementById("app") ?? document.body).render(
    <StrictMode>
      <QueryClientProvider client={cache}>
        <App />
      </QueryClientProvider>
    </StrictMode>,
  );
});
