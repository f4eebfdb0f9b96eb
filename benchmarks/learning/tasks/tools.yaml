modules: [tools.py]
crew:
  - name: Desk
    definition: >-
      You handle complaints for an online shop. Settle each one by our house rules, with exactly one function call.
      Then say in one short sentence what you did.
    signature: complaint:string -> reply:string
    functions: [refund, give_credit, resend, open_case]
