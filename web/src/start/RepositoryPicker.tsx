import { useQuery } from "@tanstack/react-query";
import { BookMarked } from "lucide-react";
import { type ReactNode, useState } from "react";
import { api, data } from "../api/client";
import { t } from "../i18n";
import { Button, Form, SelectField, TextField } from "../ui/controls";
import { Failure, Loaded } from "../ui/states";

const MOST_SHOWN = 100;

interface Props {
  /** The addresses of the accounts. */
  forges: string[];
  onPick: (repository: string, base: string) => void;
  onClose: () => void;
}

export function RepositoryPicker({ forges, onPick, onClose }: Props): ReactNode {
  const [forge, setForge] = useState(forges[0] ?? "");
  const [filter, setFilter] = useState("");
  const [{ url, base }, choose] = useState({ url: "", base: "" });
  const repositories = useQuery({
    queryKey: ["repositories", forge],
    queryFn: () => data(api.GET("/forges/repositories", { params: { query: { url: forge } } })),
    staleTime: 60_000,
  });
  const branches = useQuery({
    queryKey: ["branches", url],
    queryFn: () => data(api.GET("/forges/branches", { params: { query: { url } } })),
    enabled: url !== "",
  });
  return (
    <Form onSubmit={() => onPick(url, base)}>
      {forges.length > 1 && (
        <SelectField
          label={t.forges.kind}
          value={forge}
          onChange={setForge}
          options={forges.map((url) => [url, url] as const)}
        />
      )}
      <TextField label={t.forges.filter} type="search" value={filter} onChange={setFilter} />
      <div className="folders">
        <Loaded query={repositories}>
          {({ items }) => {
            const found = items
              .filter(({ name }) => name.toLowerCase().includes(filter.trim().toLowerCase()))
              .slice(0, MOST_SHOWN);
            return found.length === 0 ? (
              <p className="aside">{t.forges.noRepositories}</p>
            ) : (
              found.map(({ name, default_branch }) => (
                <Button
                  key={name}
                  look="quiet"
                  icon={BookMarked}
                  aria-pressed={url === `${forge}/${name}`}
                  onClick={() => choose({ url: `${forge}/${name}`, base: default_branch })}
                >
                  <span className="clipped">{name}</span>
                </Button>
              ))
            );
          }}
        </Loaded>
      </div>
      {url && (
        <SelectField
          label={t.forges.branch}
          value={base}
          onChange={(base) => choose({ url, base })}
          options={(branches.data?.items ?? [base]).map((name) => [name, name] as const)}
        />
      )}
      <Failure error={branches.error} />
      <div className="row end">
        <Button onClick={onClose}>{t.common.cancel}</Button>
        <Button type="submit" look="primary" disabled={!url}>
          {t.forges.useRepository}
        </Button>
      </div>
    </Form>
  );
}
