name: regio
display_name: regio
categories: [Segmentation, Annotation]
contributions:
  commands:
    - id: regio.widget
      title: Segment by painting
      python_name: regio.napari.widget:SegmentWidget
    - id: regio.reader
      title: Read an image with its geometry
      python_name: regio.napari.files:reader_for
    - id: regio.coins
      title: Open the coins sample
      python_name: regio.napari.files:coins
    - id: regio.coffee
      title: Open the coffee sample
      python_name: regio.napari.files:coffee
  widgets:
    - command: regio.widget
      display_name: Segment
  readers:
    - command: regio.reader
      filename_patterns: ["*.nii", "*.nii.gz", "*.nrrd", "*.nhdr", "*.dcm", "*.mha", "*.mhd", "*.czi", "*.nd2", "*.mrc", "*.heic"]
      accepts_directories: false
  sample_data:
    - command: regio.coins
      key: coins
      display_name: Coins (press Segment)
    - command: regio.coffee
      key: coffee
      display_name: Coffee (draw a box, or paint)
