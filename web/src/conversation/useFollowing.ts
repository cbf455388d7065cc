import { type RefObject, useCallback, useLayoutEffect, useRef, useState } from "react";

const NEAR_END = 40;

interface Following {
  /** For the box that scrolls, whose one child holds the content. */
  box: RefObject<HTMLDivElement | null>;
  isFollowing: boolean;
  follow: () => void;
  show: (selector: string) => void;
}

/** Keeps a box at its end while it grows, until the reader leaves that. `start` changes when content is put in front. */
export function useFollowing(start: unknown): Following {
  const box = useRef<HTMLDivElement>(null);
  const place = useRef({ isFollowing: true, top: 0, height: 0 });
  const [isFollowing, setFollowing] = useState(true);
  const settle = useCallback((is: boolean) => {
    place.current.isFollowing = is;
    setFollowing(is);
    if (is) box.current?.scrollTo(0, box.current.scrollHeight);
  }, []);

  useLayoutEffect(() => {
    const element = box.current;
    if (!element?.firstElementChild) return;
    const isAtEnd = (): boolean => element.scrollHeight - element.scrollTop - element.clientHeight < NEAR_END;
    const note = (): void =>
      void Object.assign(place.current, { top: element.scrollTop, height: element.scrollHeight });
    const observer = new ResizeObserver(() => {
      settle(place.current.isFollowing || (element.clientHeight > 0 && isAtEnd()));
      note();
    });
    [element, element.firstElementChild].forEach((part) => observer.observe(part));
    element.onscroll = () => {
      // Content that grows also moves the end away, and that is not the reader's doing.
      const hasLeft = element.scrollTop < place.current.top && !isAtEnd();
      if (hasLeft || (isAtEnd() && !place.current.isFollowing && element.scrollTop > place.current.top))
        settle(!hasLeft);
      note();
    };
    // A card that is opened should stay where it was clicked.
    element.onclick = ({ target }) => {
      if ((target as Element).closest(".card-head")) place.current.isFollowing = false;
    };
    return () => observer.disconnect();
  }, [settle]);

  useLayoutEffect(() => {
    const { isFollowing, top, height } = place.current;
    box.current?.scrollTo(0, box.current.scrollHeight - (isFollowing ? 0 : height - top));
  }, [start]);

  const follow = useCallback(() => settle(true), [settle]);
  const show = useCallback(
    (selector: string) => {
      const target = box.current?.querySelector(selector);
      if (!target) return;
      settle(false);
      target.scrollIntoView({ block: "start" });
    },
    [settle],
  );
  return { box, isFollowing, follow, show };
}
