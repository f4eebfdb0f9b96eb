crew:
  - name: Manager
    definition: We manage rented flats. Say who deals with a tenant's report, by our house rules.
    signature: report:string -> handler:class "caretaker, contractor, insurer, tenant"
