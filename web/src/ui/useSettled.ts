import { useEffect, useState } from "react";

/** `value`, once it has stayed the same for a moment. */
export function useSettled<T>(value: T, milliseconds: number, first: T = value): T {
  const [settled, settle] = useState(first);
  useEffect(() => {
    const timer = setTimeout(() => settle(value), milliseconds);
    return () => clearTimeout(timer);
  }, [value, milliseconds]);
  return settled;
}
