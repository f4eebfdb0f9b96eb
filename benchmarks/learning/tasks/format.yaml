crew:
  - name: Host
    definition: Write a restaurant booking as one line for our diary, in our house format.
    signature: booking:string -> line:string
