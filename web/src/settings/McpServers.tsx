import { useQuery } from "@tanstack/react-query";
import { Plug } from "lucide-react";
import { type ReactNode, useState } from "react";
import { api, data } from "../api/client";
import { t } from "../i18n";
import { LinesField, Segments, TextField } from "../ui/controls";
import { TaskDialog } from "../ui/Dialog";
import { Loaded } from "../ui/states";
import { Item, List, saving } from "./parts";
import { linesOf } from "./values";

export function McpServers(): ReactNode {
  const [isAdding, setAdding] = useState(false);
  return (
    <Loaded query={useQuery({ queryKey: ["settings", "mcp"], queryFn: () => data(api.GET("/mcp-servers")) })}>
      {({ items }) => (
        <>
          <List icon={Plug} none={t.mcp.none} add={t.mcp.add} onAdd={() => setAdding(true)}>
            {items.map(({ name, target, is_sandboxed, is_enabled, problem }) => (
              <Item
                key={name}
                name={name}
                badge={!is_enabled ? t.common.off : !is_sandboxed && t.mcp.onHost}
                detail={problem ?? <span className="mono">{target}</span>}
                remove={
                  is_sandboxed ? () => api.DELETE("/mcp-servers/{name}", { params: { path: { name } } }) : undefined
                }
              />
            ))}
          </List>
          {isAdding && <ServerDialog taken={items.map(({ name }) => name)} onClose={() => setAdding(false)} />}
        </>
      )}
    </Loaded>
  );
}

function ServerDialog({ taken, onClose }: { taken: string[]; onClose: () => void }): ReactNode {
  const [kind, setKind] = useState<"program" | "url">("program");
  const [fields, setFields] = useState({ name: "", command: "", args: "", env: "", url: "", headers: "" });
  const bind = (field: keyof typeof fields) => ({
    value: fields[field],
    onChange: (text: string) => setFields({ ...fields, [field]: text }),
  });
  const work = async (): Promise<void> => {
    const body =
      kind === "url"
        ? { url: fields.url, headers: pairsOf(fields.headers, ":") }
        : { command: fields.command, args: linesOf(fields.args), env: pairsOf(fields.env, "=") };
    await saving(api.PUT("/mcp-servers/{name}", { params: { path: { name: fields.name } }, body }));
  };
  return (
    <TaskDialog title={t.mcp.add} verb={t.common.save} work={work} onClose={onClose}>
      <TextField
        label={t.common.name}
        hint={taken.includes(fields.name) && t.common.replaces}
        required
        {...bind("name")}
      />
      <div>
        <Segments
          label={t.mcp.kind}
          value={kind}
          onChange={setKind}
          options={[
            ["program", t.mcp.program],
            ["url", "HTTP"],
          ]}
        />
      </div>
      {kind === "url" ? (
        <>
          <TextField label={t.mcp.url} className="mono" type="url" required {...bind("url")} />
          <LinesField
            label={t.mcp.headers}
            hint={t.mcp.oneToALine}
            rows={2}
            placeholder="Authorization: Bearer …"
            {...bind("headers")}
          />
        </>
      ) : (
        <>
          <TextField label={t.mcp.command} className="mono" required placeholder="npx" {...bind("command")} />
          <LinesField label={t.mcp.arguments} hint={t.mcp.oneToALine} rows={2} {...bind("args")} />
          <LinesField
            label={t.mcp.variables}
            hint={t.mcp.oneToALine}
            rows={2}
            placeholder="NAME=value"
            {...bind("env")}
          />
        </>
      )}
    </TaskDialog>
  );
}

function pairsOf(text: string, separator: string): Record<string, string> {
  return Object.fromEntries(
    linesOf(text).map((line, index) => {
      const at = line.indexOf(separator);
      if (at < 1) throw new Error(t.mcp.needsPair(index + 1, separator));
      return [line.slice(0, at).trim(), line.slice(at + 1).trim()];
    }),
  );
}
