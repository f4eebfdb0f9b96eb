modules: [shop.py]
defaults:
  ai: {temperature: 0, maxTokens: 300}
crew:
  - name: FrontDesk
    definition: You greet the customers of an online homeware shop. Pass them on to the agent who can help.
    handoffs: [Assistant, Delivery]
  - name: Assistant
    description: Helps with products, prices, stock, orders and cancellations
    definition: You are the support assistant of an online homeware shop. Help customers with products and orders. Be friendly and brief.
    functions: [find_product, get_stock, find_customer, list_orders, get_order, track_parcel, cancel_order]
  - name: Delivery
    description: Tracks parcels
    definition: You tell customers where their parcels are. Keep it short.
    functions: [get_order, track_parcel]
  - name: OrderChecker
    definition: Find the order that the question is about, and report its total and status.
    signature: 'question:string -> total:number, status:class "processing, shipped, delivered, cancelled"'
    functions: [find_customer, list_orders, get_order]
