"""The names that each role's column usually has.

A role lists groups of names, the likeliest first. The first group that a table has decides, and two columns
in that group are refused. Letter case, spaces and punctuation do not matter.
"""

from collections.abc import Mapping

Roles = Mapping[str, tuple[str, ...]]

_ITEM_IDS = "item_id item sku product_id movie_id book_id article_id asin stock_code lineitem_sku"

ITEMS: Roles = {
    "id": ("id", "item_id", "item sku product_id", f"{_ITEM_IDS} variant_id", "parent_asin handle")
}

LINKS: Roles = {
    "source": (
        "source",
        "src from source_id from_id from_node from_node_id start_id",
        "node1 node1_pub node_a u",
    ),
    "target": (
        "target",
        "dst to target_id to_id to_node to_node_id end_id destination dest",
        "node2 node2_pub node_b v",
    ),
    "id": ("id", "edge_id link_id channel_id"),
    "direction": ("directed is_directed oneway", "direction edge_type type"),
}

EVENTS: Roles = {
    "item": (
        _ITEM_IDS,
        "product movie article content_id video_id track_id song_id news_id isbn parent_asin variant_id",
        "action",
    ),
    "click": ("click", "clicked is_click is_clicked", "reward", "outcome", "response label"),
    "rating": ("rating",),
    "quantity": ("quantity", "qty lineitem_quantity"),
    "user": (
        "user_id",
        "user uid customer_id household_id household_key reviewer_id",
        "customer visitor_id client_id user_pseudo_id anonymous_id member_id",
        "email",
    ),
    "basket": (
        "basket_id basket order_id invoice_no invoice invoice_id transaction_id receipt_id cart_id",
        "order_number order_no order",
        "session_id session user_session visit_id",
    ),
    "type": ("event_type interaction_type", "event event_name", "action", "type"),
    "time": (
        "timestamp",
        "time",
        "event_ts event_time event_timestamp transaction_timestamp ts datetime",
        "created_at ordered_at order_time",
    ),
    "date": ("date", "order_date invoice_date event_date purchase_date transaction_date"),
    "decision": (
        "decision_id",
        "request_id",
        "list_id",
        "slate_id",
        "impression_id",
        "event_id",
        "decision request",
    ),
    "position": ("position", "rank", "slot"),
    "propensity": ("propensity", "propensity_score pscore", "probability"),
}
"""Of a table of impressions, of interactions or of ratings."""

IMPRESSION_ROLES = ("item", "click", "decision", "position", "propensity", "time")
INTERACTION_ROLES = ("item", "user", "basket", "click", "rating", "quantity", "type", "time", "date")
