import { Panel, useReactFlow, useViewportStore, type Viewport } from "@xyflow/react";
import { Maximize, Minus, Plus } from "lucide-react";
import { type ReactNode, useEffect, useEffectEvent } from "react";
import type { Layout, Point } from "./geometry.js";

const MARGIN = 24;
const SMALLEST_LEGIBLE_ZOOM = 0.55;
const PARTIAL_VIEW_ZOOM = 0.8;

interface CameraProps {
  layout: Layout;
  /** Framed when the whole graph cannot be. */
  subject: Point;
  /** Brought into view whenever it changes. */
  pointedAt: Point | undefined;
  /** Where the person has moved it, if they have. That takes the place of framing. */
  chosen: () => Viewport | undefined;
}

/** Along one axis: centres a graph that fits, and otherwise the subject, without leaving the graph's ends. */
function offset(view: number, graph: number, subject: number): number {
  if (graph <= view - MARGIN) return (view - graph) / 2;
  return Math.min(MARGIN, Math.max(view - graph - MARGIN, view / 2 - subject));
}

/** Frames the graph when it opens or its space changes, and offers the zoom buttons. */
export function Camera({ layout, subject, pointedAt, chosen }: CameraProps): ReactNode {
  const { setViewport, getViewport, setCenter, zoomIn, zoomOut, fitView, viewportInitialized } =
    useReactFlow();
  const width = useViewportStore((state) => state.width);
  const height = useViewportStore((state) => state.height);

  const frame = useEffectEvent((width: number, height: number): void => {
    const fitting = Math.min((width - 2 * MARGIN) / layout.width, (height - 2 * MARGIN) / layout.height);
    const zoom = fitting < SMALLEST_LEGIBLE_ZOOM ? PARTIAL_VIEW_ZOOM : Math.min(fitting, 1);
    void setViewport(
      chosen() ?? {
        zoom,
        x: offset(width, layout.width * zoom, subject.x * zoom),
        y: offset(height, layout.height * zoom, subject.y * zoom),
      },
    );
  });
  useEffect(() => {
    if (viewportInitialized) frame(width, height);
  }, [viewportInitialized, width, height]);

  const reveal = useEffectEvent((point: Point): void => {
    const { x, y, zoom } = getViewport();
    const [left, top] = [x + point.x * zoom, y + point.y * zoom];
    const isInView = left > MARGIN && left < width - MARGIN && top > MARGIN && top < height - MARGIN;
    if (!isInView) void setCenter(point.x, point.y, { zoom });
  });
  useEffect(() => pointedAt && reveal(pointedAt), [pointedAt]);

  const buttons = [
    { label: "Zoom in", icon: Plus, act: zoomIn },
    { label: "Zoom out", icon: Minus, act: zoomOut },
    { label: "Show the whole graph", icon: Maximize, act: fitView },
  ];
  return (
    <Panel position="bottom-left" className="zoom">
      {buttons.map(({ label, icon: Icon, act }) => (
        <button
          key={label}
          type="button"
          className="button square"
          aria-label={label}
          title={label}
          onClick={() => act()}
        >
          <Icon />
        </button>
      ))}
    </Panel>
  );
}
