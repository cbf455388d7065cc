import { keepPreviousData, useInfiniteQuery } from "@tanstack/react-query";
import { Building2, Plus, Search, Settings } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Link, useLocation } from "wouter";
import { api, data } from "../api/client";
import type { Api } from "../api/types";
import { t } from "../i18n";
import logo from "../logo.svg";
import { useAccount } from "../team/account";
import { Button } from "../ui/controls";
import { ago, baseName, dollars } from "../ui/format";
import { Loaded } from "../ui/states";
import { Status } from "../ui/Status";
import { useSettled } from "../ui/useSettled";

export function Sidebar({ onLeave }: { onLeave?: () => void }): ReactNode {
  const [typed, setTyped] = useState("");
  const search = useSettled(typed.trim(), 150);
  const [place] = useLocation();
  const account = useAccount();
  const list = useInfiniteQuery({
    queryKey: ["list", search],
    queryFn: ({ pageParam: cursor }) =>
      data(api.GET("/conversations", { params: { query: { search, cursor, limit: 50 } } })),
    initialPageParam: undefined as string | undefined,
    getNextPageParam: (page) => page.next,
    placeholderData: keepPreviousData,
    refetchInterval: 2000,
  });
  return (
    <nav
      className="sidebar"
      aria-label={t.shell.conversations}
      onClick={({ target }) => (target as Element).closest("a") && onLeave?.()}
    >
      <Link href="/" className="brand">
        <img src={logo} alt="" width={24} height={24} />
        Ironhand
      </Link>
      {account?.role !== "viewer" && (
        <Link href="/" className="button">
          <Plus />
          {t.shell.newTask}
        </Link>
      )}
      <label className="search">
        <Search />
        <input
          type="search"
          aria-label={t.shell.search}
          placeholder={t.shell.search}
          value={typed}
          onChange={(event) => setTyped(event.target.value)}
        />
      </label>
      <div className="listing">
        <Loaded query={list}>
          {({ pages }) =>
            pages[0]?.items.length ? (
              <ul>
                {pages
                  .flatMap((page) => page.items)
                  .map((item) => (
                    <Item
                      key={item.id}
                      item={item}
                      now={list.dataUpdatedAt}
                      isCurrent={place.startsWith(`/c/${item.id}`)}
                    />
                  ))}
              </ul>
            ) : (
              <p className="aside">{search ? t.shell.noMatch : t.shell.none}</p>
            )
          }
        </Loaded>
        {list.hasNextPage && (
          <Button look="quiet" isBusy={list.isFetchingNextPage} onClick={() => void list.fetchNextPage()}>
            {t.common.more}
          </Button>
        )}
      </div>
      <div>
        {account?.role === "admin" && (
          <Link href="/organisation" className="side-link" aria-current={place.startsWith("/organisation") && "page"}>
            <Building2 />
            {t.organisation.title}
          </Link>
        )}
        <Link href="/settings" className="side-link" aria-current={place.startsWith("/settings") && "page"}>
          <Settings />
          {t.settings.title}
          {account && (
            <small className="clipped" title={`${account.email} · ${account.organisation}`}>
              {account.email}
            </small>
          )}
        </Link>
      </div>
    </nav>
  );
}

function Item({ item, now, isCurrent }: { item: Api["Listing"]; now: number; isCurrent: boolean }): ReactNode {
  return (
    <li>
      <Link href={`/c/${item.id}`} aria-current={isCurrent && "page"}>
        <span className="clipped title">{item.title || t.chat.untitled}</span>
        <small>{ago(item.updated, now)}</small>
        <small className="clipped">
          <Status of={item} /> · {item.shared_by ?? baseName(item.copy_of ?? item.directory)}
          {item.copy_of && ` · ${t.attempts.tag}`}
        </small>
        <small title={item.cost == null ? t.cost.unpriced : undefined}>{dollars(item.cost)}</small>
      </Link>
    </li>
  );
}
