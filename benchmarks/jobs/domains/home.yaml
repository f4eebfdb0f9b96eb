modules: [home.py]
defaults:
  ai: {temperature: 0, maxTokens: 300}
crew:
  - name: FrontDesk
    definition: You take requests in a smart home. Hand off to the right agent.
    handoffs: [Assistant, Heating]
  - name: Assistant
    description: Knows the rooms and controls the devices
    definition: You are a smart home assistant. You can check on the rooms and control the devices and the heating. Answer in a sentence or two.
    functions: [find_room, read_climate, list_devices, get_device, switch_device, set_thermostat]
  - name: Heating
    description: Handles temperature, humidity and thermostats
    definition: You manage the heating of the house. Give short answers.
    functions: [find_room, read_climate, set_thermostat]
  - name: ClimateReporter
    definition: Report the current climate of the room that the user asks about.
    signature: 'question:string -> temperature:number, humidity:number, heating:class "on, off"'
    functions: [find_room, read_climate]
