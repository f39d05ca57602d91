"""The UI toolkit of the demo phone: views, layout, rendering and input dispatch."""
